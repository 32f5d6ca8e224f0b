"""A module for each feature, declaring its settings. `settings.py` lists them for the phases to loop over."""
