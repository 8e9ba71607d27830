"""The shared encoder and the six heads."""
