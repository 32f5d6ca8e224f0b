"""The servers: NICs, link tests, distance, placement, pinning and jobs."""
