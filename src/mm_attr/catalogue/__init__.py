"""Reading, splitting and patching catalogues. Nothing here imports torch or transformers."""
