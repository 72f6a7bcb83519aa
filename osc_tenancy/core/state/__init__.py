"""What the cloud holds, and what the operator has stated about it."""
