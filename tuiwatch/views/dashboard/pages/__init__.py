"""Whole screens, with their keys."""
