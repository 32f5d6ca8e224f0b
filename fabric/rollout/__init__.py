"""All that changes a fabric: transactions, waves, the gate and the undo."""
