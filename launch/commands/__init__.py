"""A module for each group of commands, with a `typer.Typer` named `app`.

They import anything heavy inside the command, so that `--help` is quick.
"""
