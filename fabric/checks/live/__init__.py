"""Checks on what running switches show: effective state, counters, pause storms and cabling."""
