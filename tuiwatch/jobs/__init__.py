"""Running jobs: the relay, the supervisor and device leases."""
