"""gdb on a replay: a server for its remote protocol, and the commands that it gains."""
