"""Registers the fixtures that several test modules share."""

pytest_plugins = ["drain_rig", "harness", "mock_replay"]
