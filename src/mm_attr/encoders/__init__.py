"""Photos and texts to vectors, and the hardware that computes them."""
