"""The live view: one page, and the node that serves it."""
