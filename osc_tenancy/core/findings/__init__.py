"""The catalogue of findings, and what finds each kind."""
