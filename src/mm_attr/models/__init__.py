"""The config, the shared encoder and the six heads."""
