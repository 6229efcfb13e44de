"""A module for each `LogFormat`. Each loads its heavy libraries only when it reads a file."""
