"""The `kinopsis` command. Exit status: 0 done, 1 a failure, 2 bad input, 130 interrupted."""

import logging
import os
import sys
from importlib import import_module
from typing import NoReturn

import typer

from kinopsis.core.errors import InputError

# The modules of `commands`, in the order of `--help`.
_COMMANDS = (
    "demo running batch recording watching targets recognition synthesis calibrating sources keys"
)


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Real-time dynamic vision: tracking, odometry and recognition.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for module in _COMMANDS.split():
        app.add_typer(import_module(f"kinopsis.launch.commands.{module}").app)
    return app


def main() -> None:
    # Nodes are the parallelism; BLAS reads this when numpy is first imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format="%(message)s")
    try:
        status = build_app()(standalone_mode=False)
    except InputError as error:
        _quit(str(error), 2)
    except typer.TyperException as error:
        _quit(error.format_message(), 2)
    except (typer.Abort, KeyboardInterrupt):
        sys.exit(130)
    sys.exit(status)


def _quit(text: str, status: int) -> NoReturn:
    print(f"kinopsis: {text}", file=sys.stderr)
    sys.exit(status)
