"""gdb's remote protocol numbers signals in its own way."""

_UNKNOWN = 143
_FROM_SIGHUP = [1, 2, 3, 4, 5, 6, 10, 8, 9, 30, 11, 31, 13, 14, 15, _UNKNOWN]
_FROM_SIGCHLD = [20, 19, 17, 18, 21, 22, 16, 24, 25, 26, 27, 28, 23, 32, 12]
_REAL_TIME = [77, *range(45, 76), 78]

TO_GDB = dict(enumerate([*_FROM_SIGHUP, *_FROM_SIGCHLD, *_REAL_TIME], start=1))
"""By Linux's number."""
