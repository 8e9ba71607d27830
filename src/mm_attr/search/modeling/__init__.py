"""The search methods, behind one model."""
