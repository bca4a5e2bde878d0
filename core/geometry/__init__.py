"""Cameras, rigid motions and the geometry of several views."""
