"""Acceptance: how training and collectives scale over the fabric."""
