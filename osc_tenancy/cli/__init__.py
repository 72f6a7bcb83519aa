"""What each command does, from flags to rows. Imported only when one runs."""
