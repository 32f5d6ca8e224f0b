"""The `display` commands, in the layouts of real switches."""
