"""Registers the fixtures that several test modules share."""

pytest_plugins = ["drain_rig", "mock_replay"]
