"""The operator's input: plan, inventory, cabling, and the catalogue of switch models."""
