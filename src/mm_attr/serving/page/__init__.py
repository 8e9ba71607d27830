"""The page, with its templates and its script."""
