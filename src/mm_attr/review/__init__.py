"""What a fill wrote and left, and what people decided."""
