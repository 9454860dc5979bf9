"""Plays the TLS of the recorded peers, with handshakes of its own."""
