"""The files in a run's output folder, a module for each family."""
