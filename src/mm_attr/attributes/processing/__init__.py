"""Turning products into tensors, and label ids back into values."""
