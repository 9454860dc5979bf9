"""The `overdub` command."""
