"""Training, indexing and scoring for search."""
