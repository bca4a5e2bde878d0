"""Models of textured pictures, still and moving, that make new pictures of the same kind."""
