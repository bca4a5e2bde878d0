"""Naming dynamic textures and gaits."""
