"""What every other package shares: events, the bus, journals, run folders, errors and settings."""
