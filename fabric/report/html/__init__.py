"""The HTML report: one file, drawn here, so that it needs neither a network nor a script to be read."""
