"""The CloudEngine's language: configurations, displays, terminal logs and snapshots."""
