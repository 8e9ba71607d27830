"""Which predictions are sure enough to write."""
