"""The files that operators hand us, and those that we hand them."""
