"""One node's process as its supervisor sees it: started, watched, and killed if it freezes."""

import multiprocessing
import os
import signal
import time
from collections import deque
from multiprocessing.process import BaseProcess

from kinopsis.launch.pipeline import Member
from kinopsis.nodes.running.process import run_node
from kinopsis.nodes.running.runner import Wiring
from kinopsis.nodes.vitals import Phase
from kinopsis.stream import linux
from kinopsis.stream.bus.folder import Claim

_FROZEN_SECONDS = 1.1  # live: for a node that is stopped, or asleep in a step
_BUSY_SECONDS = 10.0  # live: for one that computes
_SLOWER_THAN_EVER = 5  # but a step may always take this many times the longest so far
_MAX_FAULTS, _FAULT_SECONDS = 5, 60.0
_MAX_BARREN_LIVES = 10


class Child:
    def __init__(self, member: Member, wiring: Wiring, claim: Claim) -> None:
        self.member, self.name, self.wiring = member, member.name, wiring
        self.vitals = member.node.context.vitals[member.name]
        self._claim = claim  # the supervisor's
        self.process: BaseProcess | None = None
        self._faults: deque[float] = deque(maxlen=_MAX_FAULTS)
        self._barren_lives = 0

    def start(self) -> None:
        self.vitals.phase = Phase.STARTING
        self._frames_at_start = self.vitals.frames
        self._beats, self._silent, self._asleep, self._stopped = self.vitals.beats, 0.0, 0.0, 0.0
        self._hung = False
        self.vitals.write("error", "")
        self.process = multiprocessing.get_context("fork").Process(
            target=self._live, args=(os.getpid(),)
        )
        self.process.start()
        self.vitals.pid = self.process.pid

    def _live(self, supervisor: int) -> None:
        os.close(self._claim.descriptor)  # so that the name is free once the supervisor is dead
        run_node(self.member.node, self.wiring, supervisor)

    def restart(self) -> None:
        self.vitals.life += 1
        self.start()

    def kill(self, why: str) -> None:
        if self.process:
            self.vitals.write("error", why)
            self.process.kill()

    def watch(self, elapsed: float) -> None:
        """Kill the process if it has shown no sign of life for too long."""
        if self.vitals.beats != self._beats:
            self._beats, self._silent, self._asleep, self._stopped = self.vitals.beats, 0, 0, 0
            return
        self._silent += elapsed
        if self._silent < 0.15:
            return
        state = linux.scheduler_state(self.vitals.pid)
        self._asleep += elapsed * (state == "S")
        self._stopped += elapsed * (state == "T")
        live = self.member.node.context.live
        stepping = live and self.vitals.phase == Phase.RUNNING
        stepping &= self.vitals.frames > self._frames_at_start
        usual = _SLOWER_THAN_EVER * self.vitals.longest_step
        if live and self._stopped > _FROZEN_SECONDS - 0.15:
            self.kill("it was frozen by a signal")
        elif self._silent > self.member.plan.patience or (
            stepping
            and "patience" not in self.member.plan.model_fields_set
            and self._silent > usual
            and (self._asleep > _FROZEN_SECONDS or self._silent > _BUSY_SECONDS)
        ):
            self._hung = True
            self.kill(f"it was stuck for {self._silent:.1f} s (see `patience`)")

    def reap(self) -> bool:
        """Whether the process has just ended. If not in good order, `error` then says why."""
        if self.process is None or (status := self.process.exitcode) is None:
            return False
        self.process.close()
        self.process = None
        if self.vitals.phase == Phase.DONE:
            return True
        self.vitals.phase = Phase.DOWN
        if not self.vitals.error:
            killer = f"it was killed by signal {-status} ({signal.strsignal(abs(status) % 65)})"
            self.vitals.write("error", killer if status < 0 else f"it exited with status {status}")
        if self._hung or -status not in (signal.SIGKILL, signal.SIGTERM):
            self._faults.append(time.monotonic())
        barren = self.vitals.frames == self._frames_at_start
        self._barren_lives = self._barren_lives + 1 if barren else 0
        return True

    @property
    def keeps_dying(self) -> bool:
        """By its own fault again and again, or always before it has done anything."""
        often = len(self._faults) == _MAX_FAULTS
        often = often and self._faults[-1] - self._faults[0] < _FAULT_SECONDS
        return often or self._barren_lives >= _MAX_BARREN_LIVES
