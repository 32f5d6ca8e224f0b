"""`diagnose`: judging what someone pasted from a terminal, with or without an inventory."""
