"""SSH: reaching a host, logging in, and talking to it. It knows no QoS."""
