"""Measuring a lens from pictures of a flat board."""
