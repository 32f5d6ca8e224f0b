"""What a switch says, as typed values: its configuration and its display output."""
