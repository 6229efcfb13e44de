"""Other machines, through the system's `ssh`."""
