"""The command line, launch files, the supervisor and the demo."""
