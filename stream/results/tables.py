"""Comma-separated result files that can be followed while they grow."""

import csv
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any


class Tables:
    """Makes each file when it is first asked for. `headers` has each one's first line, or ""."""

    def __init__(self, folder: Path, headers: Mapping[str, str]) -> None:
        self._folder, self._headers = folder, headers
        self._opened = ExitStack()
        self._writers: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        """A `csv.writer`."""
        if name not in self._writers:
            file = (self._folder / name).open("x", buffering=1, encoding="utf-8", newline="")
            self._writers[name] = csv.writer(self._opened.enter_context(file), lineterminator="\n")
            if self._headers[name]:
                self._writers[name].writerow(self._headers[name].split(","))
        return self._writers[name]

    def close(self) -> None:
        self._opened.close()
