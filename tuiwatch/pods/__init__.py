"""Jobs on rented machines, which are never left billing."""
