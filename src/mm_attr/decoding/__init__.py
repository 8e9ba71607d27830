"""Keeping generated chains legal."""
