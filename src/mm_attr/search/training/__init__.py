"""Pairs to learn from, and scoring a model on them."""
