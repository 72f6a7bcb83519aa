"""Every decision, as data in and data out. Nothing here does I/O."""
