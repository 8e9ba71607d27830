"""Filling a catalogue."""
