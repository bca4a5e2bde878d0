"""`python -m kinopsis.launch` is the `kinopsis` command, for programs that start it."""

from kinopsis.launch.cli import main

main()
