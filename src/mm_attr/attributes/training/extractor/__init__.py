"""Teaching the span extractor from cells alone."""
