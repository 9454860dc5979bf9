"""Starts recordings, and finds them again. `overdub record` loads it, so it imports little."""
