"""The files that a replay starts from, the sandbox around it, and what it leaves there."""
