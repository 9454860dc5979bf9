"""Registers the fixtures that several test modules share."""

import signal

pytest_plugins = ["drain_rig", "harness", "dask_rig", "mock_replay", "checked_engine", "left_out"]

# A shell starts its background jobs with SIGINT ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)
