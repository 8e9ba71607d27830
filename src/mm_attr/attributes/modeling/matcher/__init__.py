"""The member that matches a product with the values' names and with the labelled products."""
