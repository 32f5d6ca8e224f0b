"""The servers' end of the wire: NICs, link tests and speedup."""
