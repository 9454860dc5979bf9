"""Other people's tests and programs, run unrecorded, recorded and replayed: `make conformance`."""
