"""The only code that knows the clients: reads snapshots, applies plans."""
