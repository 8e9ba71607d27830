"""Reading, splitting and writing catalogues."""
