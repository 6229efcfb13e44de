"""Curves as braille."""
