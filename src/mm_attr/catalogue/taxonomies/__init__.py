"""Fixed trees of categories."""
