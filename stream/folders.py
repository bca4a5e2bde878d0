"""Folders that people fill."""

from pathlib import Path

from kinopsis.core.errors import InputError

_LITTER = ("thumbs.db", "desktop.ini", "__macosx", "@eadir")


def entries(folder: Path) -> list[Path]:
    """What a person put in a folder, without the litter of their system."""
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    return [
        p for p in paths if not p.name.startswith((".", "~$")) and p.name.lower() not in _LITTER
    ]
