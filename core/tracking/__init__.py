"""Following targets from frame to frame."""
