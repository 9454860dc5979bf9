"""Registers the fixtures that several test modules share."""

pytest_plugins = ["mock_replay"]
