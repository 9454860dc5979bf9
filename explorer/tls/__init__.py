"""Sees through TLS: records, handshakes and keys. Nothing here knows a TLS library."""
