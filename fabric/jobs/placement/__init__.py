"""How far apart servers are, and what schedulers and launchers should know of it."""
