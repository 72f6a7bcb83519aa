"""Time the commands against their rivals, on seeded real services."""
