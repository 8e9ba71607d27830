"""Products, attributes, values and paths, as plain typed data."""
