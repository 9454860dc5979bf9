"""The front ends: thin layers that parse arguments, call the library and show the result."""
