"""How models are saved, recognised, loaded and published."""
