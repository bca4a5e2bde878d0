"""Recordings: ROS 2 bags in MCAP files. See docs/recording.md."""
