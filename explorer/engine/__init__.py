"""Starts the replayer, talks to it and watches it."""
