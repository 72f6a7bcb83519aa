"""Who can land where, and whether that is right."""
