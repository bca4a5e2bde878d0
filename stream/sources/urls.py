"""Camera URLs as people paste them: with a password that may hold any character."""

import re
from urllib.parse import quote, unquote

from kinopsis.core.errors import InputError

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+]+://)(.*)", re.DOTALL)
_HOST = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(:\d+)?(?=[/?]|$)")
_ADDRESS = re.compile(r"\[.*|localhost|\d+(\.\d+){3}")
_SECRET_IN_PATH = re.compile(r"(?i)((?:pass\w*|pwd|token|key|secret)=).*")


def is_url(name: str) -> bool:
    return bool(_URL.fullmatch(name))


def redacted(name: str) -> str:
    """A source's name without anything that may be a secret: the login and the query."""
    if not (match := _URL.fullmatch(name)):
        return re.sub(r"(?s)^[^/]*:.*@", "***@", name)  # a URL with a mistyped start
    scheme, rest = match.groups()
    starts = _host_starts(rest)
    if len(starts) != 1:
        return f"{scheme}***"
    place, query, _ = rest[starts[0] :].partition("?")
    return (
        scheme.lower()
        + "***@" * bool(starts[0])
        + _SECRET_IN_PATH.sub(r"\1***", place)
        + "?***" * bool(query)
    )


def spellings(url: str) -> list[str]:
    """The URL with its login escaped for FFmpeg.

    `%40` in a password is first taken to be an escape, and then to be those three characters.
    """
    scheme, _, rest = url.partition("://")
    starts = _host_starts(rest)
    if len(starts) != 1:
        raise InputError(
            f"{redacted(url)}: cannot tell which part is the host; "
            "expected user:password@host:port/path, with any other @ written as %40"
        )
    if not starts[0]:
        return [f"{scheme.lower()}://{rest}"]
    login, place = rest[: starts[0] - 1], rest[starts[0] :]
    logins = dict.fromkeys([unquote(login, errors="surrogateescape"), login])
    escaped = (quote(login, safe=":", errors="surrogateescape") for login in logins)
    return [f"{scheme.lower()}://{login}@{place}" for login in escaped]


def _host_starts(rest: str) -> list[int]:
    """Where the host most likely begins: an address beats a dotted name, which beats a word."""
    ranks = {}
    for start in [0, *(at.end() for at in re.finditer("@", rest))]:
        if host := _HOST.match(rest, start):
            ranks[start] = 2 if _ADDRESS.fullmatch(host[1]) else int("." in host[1])
    return [start for start, rank in ranks.items() if rank == max(ranks.values())]
