"""The span extractor, which copies values out of a text."""
