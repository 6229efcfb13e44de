"""The calls that a training script makes. Imports nothing heavy, and never raises."""
