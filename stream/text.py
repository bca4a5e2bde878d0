"""Small text files that people write and edit."""

from datetime import UTC, datetime
from pathlib import Path

from kinopsis.core.errors import InputError

MAX_TEXT_BYTES = 64 * 2**20


def unix_time(text: str) -> float:
    """Of an ISO date and time, which is in UTC unless it says otherwise."""
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """UTF-8 with any line ends and byte-order mark. Other accents, as in a comment, do no harm."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(text) > limit:
        raise InputError(f"{path}: it is larger than the limit of {limit // 2**20} MB")
    if "\0" in text:
        raise InputError(f"{path}: it is not UTF-8 text; save it as that")
    return text
