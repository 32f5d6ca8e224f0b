"""What each run did, on disk, and where that leaves each switch."""
