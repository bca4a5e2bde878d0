"""Structure from motion: the pose of the camera and a map of points, from tracked corners."""
