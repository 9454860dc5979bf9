"""Moves through an exact replay, forwards and backwards."""
