"""Whole tasks, as the commands run them."""
