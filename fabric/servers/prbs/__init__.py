"""PRBS tests of the NPU-to-NPU links between servers."""
