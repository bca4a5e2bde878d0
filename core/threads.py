"""Keeps a frame's work on the caller's thread.

An estimator's arrays are too small to share out. The pools of OpenCV and BLAS would only spin
between its calls, which costs up to a core each and saves no time. Their sizes are global, so they
are put back as soon as the last estimator has finished its step.
"""

import threading
from contextlib import ContextDecorator, ExitStack
from functools import cache
from typing import Any

import cv2
from threadpoolctl import ThreadpoolController


class _OneThread(ContextDecorator):
    def __init__(self) -> None:
        self._lock, self._steps, self._restore = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._steps += 1
            for get, resize in _pools() if self._steps == 1 else ():
                if (size := get()) > 1:
                    self._restore.callback(resize, size)
                    resize(1)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._steps -= 1
            if not self._steps:
                self._restore.close()


@cache
def _pools() -> list[tuple[Any, Any]]:
    """How to read and to set the size of each."""
    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    blas = [(each.get_num_threads, each.set_num_threads) for each in libraries]
    return [(cv2.getNumThreads, cv2.setNumThreads), *blas]


one_thread = _OneThread()
