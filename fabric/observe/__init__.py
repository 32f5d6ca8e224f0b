"""All that only reads a fabric: collect, verify, watch, and the comparison with the plan."""
