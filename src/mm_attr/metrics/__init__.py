"""Scores for predicted chains."""
