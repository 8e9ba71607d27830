"""Finding legal chains, and how likely each of their values is."""
