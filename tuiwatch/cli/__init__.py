"""A file per command; the only place that joins publishers to views."""
