"""The shell around a node: its process, its sockets and its loop."""
