"""Replays recordings in a sandbox, searches for mutated replays, and judges what they wrote."""
