"""`top` and `echo`: a running pipeline, seen from another terminal."""

import itertools
import signal
import sys
from typing import Annotated, Any

import typer
from typer import Argument, Option

from kinopsis.core.errors import InputError

app = typer.Typer()

Name = Annotated[str, Option(help="The pipeline's name.")]


@app.command()
def echo(
    topic: Annotated[str, Argument(help="pose, tracks, labels, status, ... or your own.")],
    name: Name = "default",
    count: Annotated[int | None, Option(min=0, help="Stop after this many.")] = None,
    latest: Annotated[bool, Option("--latest", help="Skip to the newest message.")] = False,
    timeout: Annotated[
        float | None, Option(min=0, help="Fail after this many silent seconds.")
    ] = None,
    reader: Annotated[str | None, Option(help="The name that --wait-for knows this by.")] = None,
) -> None:
    """Print a topic as JSON lines, until it ends. Frames are printed without their pixels."""

    from kinopsis.stream import subscribe
    from kinopsis.stream.bus.folder import check_name
    from kinopsis.stream.bus.wire import to_json
    from kinopsis.stream.messages.base import MESSAGE_TYPES, Frame
    from kinopsis.stream.messages.topics import message_type

    mode: Any = "latest" if latest else "every"
    if message_type(check_name(topic, "topic")) is None:
        known = ", ".join(sorted(MESSAGE_TYPES))
        print(f"Waiting for {topic!r}, which is none of {known}.", file=sys.stderr)
    try:
        with subscribe(topic, name, mode, timeout=timeout, reader=reader) as messages:
            for message in itertools.islice(messages, count):
                fields = dict(vars(message))
                if isinstance(message, Frame):
                    fields["shape"] = fields.pop("image").shape
                sys.stdout.buffer.write(to_json(fields) + b"\n")
                sys.stdout.flush()
    except TimeoutError as error:
        print(f"kinopsis: {error}", file=sys.stderr)
        raise typer.Exit(1) from None
    except BrokenPipeError:  # as after `| head`
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.raise_signal(signal.SIGPIPE)


@app.command()
def top(
    name: Name = "default",
    once: Annotated[bool, Option("--once", help="Print one table, as for a pipe.")] = False,
) -> None:
    """Show each node's state, rate, CPU, latency and drops."""
    from rich.console import Console
    from rich.live import Live

    from kinopsis.launch.tables import status_table
    from kinopsis.stream import subscribe

    console = Console(markup=False, highlight=False, emoji=False)
    nodes: dict[str, Any] = {}
    try:
        with subscribe("status", name, "every", timeout=3) as statuses:
            if once or not console.is_terminal:
                for status in itertools.islice(statuses, 6):  # every host has its own
                    repeated = nodes.keys() >= status.nodes.keys()
                    nodes |= status.nodes
                    if repeated:
                        break
                Console(markup=False, emoji=False, width=160).print(status_table(nodes))
                return
            with Live(console=console, auto_refresh=False) as screen:
                for status in statuses:
                    nodes |= status.nodes
                    screen.update(status_table(nodes), refresh=True)
    except TimeoutError:
        raise InputError(f"no pipeline called {name!r} is running") from None
