"""Bytes to exchanges, and back. Nothing here does I/O, or uses the rest of the explorer."""
