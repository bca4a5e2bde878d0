"""Where frames come from: videos, image folders, cameras and recordings."""
