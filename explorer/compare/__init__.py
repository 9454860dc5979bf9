"""Compares what two runs did, and gives the verdict."""
