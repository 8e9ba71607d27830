"""Loaders for the three corpora of Arslan et al. 2019."""
