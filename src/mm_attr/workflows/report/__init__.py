"""The HTML report of a fill."""
