"""Fitting the matcher in closed form."""
