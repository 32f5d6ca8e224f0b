"""What each command that can be typed does."""
