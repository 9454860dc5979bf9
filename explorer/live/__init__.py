"""Lets a replay go on for real, on the host."""
