"""`import`: from the backups of a running fabric to the inventory and plan that describe it."""
