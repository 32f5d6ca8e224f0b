"""Server NICs: their settings from the plan, and the proof that they hold."""
