"""What runs on a pod: the standard library of Python 3.8, and relative imports only."""
