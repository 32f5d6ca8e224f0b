"""A regular package, since textfsm installs one named `tests` that would otherwise win."""
