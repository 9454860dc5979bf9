"""Measures what recording and replay cost. docs/performance.md gives the method."""
