"""The search for the closest replay of a changed program. It runs nothing itself."""
