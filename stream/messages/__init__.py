"""The message types, a module for each family."""
