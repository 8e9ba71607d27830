"""Attribute chains, after Arslan et al. 2019."""
