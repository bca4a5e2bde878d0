"""What is new for a tab. Each piece is packed once, whatever the number of tabs."""

import itertools
import time

from kinopsis.nodes.base import Context, Topics
from kinopsis.nodes.view import pieces
from kinopsis.nodes.view.matching import RESULTS, Matcher
from kinopsis.stream.bus.subscriber import Subscriber
from kinopsis.stream.messages.base import Frame
from kinopsis.stream.messages.labels import Taught
from kinopsis.stream.messages.odometry import Map
from kinopsis.stream.messages.status import Status
from kinopsis.stream.messages.topics import camera_of

SHOWN = (Frame, *RESULTS, Map, Taught)

_AWAKE_SECONDS = 1.0  # after a tab last asked
_CPU_SHARE = 0.10  # of what the other nodes use
_SHORTEST_PERIOD, _LONGEST_PERIOD = 1 / 30, 1 / 6


class Feed:
    def __init__(self, context: Context, topics: Topics) -> None:
        self.period = 1 / 15  # seconds between looks at the bus
        self._context, self._topics = context, topics
        self._pieces: dict[str, tuple[int, bytes]] = {}  # the newest of each, with a serial number
        self._serials = itertools.count(1)
        # These are rare, and a tab that opens later needs the last one.
        rare = [topic for topic, kind in topics.items() if kind in (Map, Taught)]
        self._rare = [Subscriber(topic, context.pipeline, "latest") for topic in rare]
        self._matchers: list[Matcher] = []
        self._status: Subscriber | None = None
        self._asked = self._due = time.monotonic()
        self._looks, self._own_cpu, self._others_cpu, self._counted = 0, 0.0, 0.0, 0.0
        self._wake()  # for the first frame, in case the source starts paused

    @property
    def cameras(self) -> list[str]:
        return sorted({camera_of(topic) for topic, kind in self._topics.items() if kind is Frame})

    @property
    def awake(self) -> bool:
        return self._status is not None

    def news(self, seen: dict[str, int]) -> bytes:
        """The pieces that a tab lacks, which it is then taken to have."""
        self._asked = time.monotonic()
        if self._asked >= self._due:
            self._look()
        new = {key: piece for key, piece in self._pieces.items() if seen.get(key) != piece[0]}
        seen |= {key: serial for key, (serial, _) in new.items()}
        return b"".join(data for _, data in new.values())

    def delay(self) -> float:
        return max(self._due - time.monotonic(), 0.001)

    def tend(self) -> None:
        """Call a few times a second."""
        if self.awake and not all(matcher.shown for matcher in self._matchers):
            self._look()
        elif time.monotonic() - self._asked > _AWAKE_SECONDS:
            self._sleep()
        if time.monotonic() - self._counted > 1:
            self._keep_to_budget()

    def close(self) -> None:
        self._sleep()
        for source in self._rare:
            source.close()

    def _look(self) -> None:
        now = time.monotonic()
        self._due = max(self._due + self.period, now + self.period / 2)
        self._looks += 1
        status = self._status or self._wake()
        for matcher in self._matchers:
            if found := matcher.newest():
                self._add(matcher.topic, pieces.frame(camera_of(matcher.topic), *found))
                self._context.vitals[self._context.name].frames += 1
        for source in (*self._rare, status):
            while envelope := source.receive():
                match source.open(envelope):
                    case Status() as message:  # each host sends its own
                        self._add(f"status {sorted(message.nodes)}", pieces.status(message))
                    case Map() as message:
                        self._add(source.topic, pieces.cloud(camera_of(source.topic), message))
                    case Taught() as message:
                        self._add(source.topic, pieces.lesson(camera_of(source.topic), message))

    def _add(self, key: str, piece: bytes) -> None:
        self._pieces[key] = next(self._serials), piece

    def _wake(self) -> Subscriber:
        for camera in self.cameras:
            own = {
                topic: kind for topic, kind in self._topics.items() if camera_of(topic) == camera
            }
            self._matchers.append(Matcher(self._context.pipeline, own, self._pieces.keys()))
        self._status = Subscriber("status", self._context.pipeline, "every")
        return self._status

    def _sleep(self) -> None:
        while self._matchers:
            self._matchers.pop().close()
        if self._status:
            self._status.close()
        self._status = None

    def _keep_to_budget(self) -> None:
        """Show as many frames a second as a small share of the pipeline's CPU pays for."""
        now, own = time.monotonic(), time.process_time()
        vitals = self._context.vitals
        others = sum(vitals[name].cpu for name in vitals if name != self._context.name)
        if self._looks:
            allowance = _CPU_SHARE * (others - self._others_cpu) / (now - self._counted)
            period = (own - self._own_cpu) / self._looks / max(allowance, 1e-9)
            self.period = min(max(period, _SHORTEST_PERIOD), _LONGEST_PERIOD)
        if self._status:
            self._status.mend()
        self._looks, self._own_cpu, self._others_cpu, self._counted = 0, own, others, now
