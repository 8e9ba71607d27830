"""The whole job on a drawn catalogue."""
