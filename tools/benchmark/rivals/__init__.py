"""The programs that ours is timed against. Each stands alone."""
