"""Judgements on plans, configurations and counters."""
