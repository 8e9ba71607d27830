"""Turning texts and photos into what the methods read."""
