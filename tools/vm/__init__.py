"""Builds the patched kernel, and runs commands under it in QEMU."""
