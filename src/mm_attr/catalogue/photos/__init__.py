"""Opening, downloading and checking a catalogue's photos."""
