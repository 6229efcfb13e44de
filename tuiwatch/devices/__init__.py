"""Samples accelerators and the host, and publishes the readings as events."""
