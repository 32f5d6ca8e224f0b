"""Everything that talks to a device: SSH, transactions, waves and the journal."""
