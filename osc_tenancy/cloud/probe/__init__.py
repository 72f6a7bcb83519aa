"""Asking the real scheduler what it enforces, without building a server."""
