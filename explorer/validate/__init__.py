"""Replays many recordings against many candidates."""
