"""NVIDIA GPUs, TPUs and the host, turned into events."""
