"""A job's life: the relay that holds it, the supervisor that reads it, and its devices' leases."""
