"""What a forked node's process does, from its first instruction to its exit status."""

import os
import signal
import sys
import time
import traceback
from typing import Any

from kinopsis.core.errors import InputError
from kinopsis.nodes.base import Component, Node, Producer, Sink
from kinopsis.nodes.running.loops import ProducerRunner, SinkRunner
from kinopsis.nodes.running.runner import Wiring
from kinopsis.nodes.running.stepping import NodeRunner
from kinopsis.nodes.vitals import Order, Phase, Vitals
from kinopsis.stream import linux

_ORPHAN_SECONDS = 3  # for the end of the stream to pass through, and files to be finished


def run_node(node: Component[Any], wiring: Wiring, supervisor: int) -> None:
    vitals = node.context.vitals[node.context.name]
    linux.name_process(node.context.name)
    _handle_signals(vitals, supervisor, not wiring.upstream)
    try:
        if isinstance(node, Node):
            NodeRunner(node, wiring).run()
        elif isinstance(node, Sink):
            SinkRunner(node, wiring).run()
        elif isinstance(node, Producer):
            ProducerRunner(node, wiring).run()
    except Exception as error:
        vitals.bad_input = isinstance(error, InputError)
        vitals.write(
            "error", str(error) if vitals.bad_input else f"{type(error).__name__}: {error}"
        )
        if not isinstance(error, InputError | OSError):
            traceback.print_exc()
        sys.exit(1)
    vitals.phase = Phase.DONE


def _handle_signals(vitals: Vitals, supervisor: int, root: bool) -> None:
    def on_termination(number: int, _: object) -> None:
        # If the whole group was signalled, the supervisor will stop the nodes in order.
        time.sleep(0.2)
        if not vitals.interrupted and os.getppid() == supervisor:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    def on_orphaning(*_: object) -> None:
        signal.signal(signal.SIGALRM, on_alarm)
        signal.setitimer(signal.ITIMER_REAL, 0.001 if root else 1.0)

    def on_alarm(*_: object) -> None:
        vitals.order = Order.STOP
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_ORPHAN_SECONDS)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, on_termination)
    signal.signal(signal.SIGUSR1, on_orphaning)
    linux.signal_on_parents_death(signal.SIGUSR1)
    if os.getppid() != supervisor:
        on_orphaning()
