"""This machine: its binaries, CPU, limits and directories."""
