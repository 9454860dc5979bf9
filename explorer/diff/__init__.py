"""Compares two recordings, event by event."""
