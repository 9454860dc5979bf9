"""Judges a change to a service by steady replays, in which the explorer plays its peers."""
