"""Pieces that screens share. Each turns part of the state into lines of a given width."""
