"""Emulated Linux servers. They interpret each command line themselves, and never start a process."""
