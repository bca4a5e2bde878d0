"""Corners with lasting ids, followed from frame to frame."""
