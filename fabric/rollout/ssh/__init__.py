"""SSH: reaching a host, logging in, and talking to a CloudEngine."""
