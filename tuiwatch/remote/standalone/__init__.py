"""What runs on a host that has nothing but a shell, or Python 3.8 and its standard library."""
