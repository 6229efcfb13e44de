"""What is true now: a pure fold over events, with no I/O and no clock of its own."""
