"""Real applications, recorded and then replayed with real changes. See docs/scenarios.md."""
