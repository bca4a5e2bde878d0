"""Decorators that compile inner loops with numba.

    @kernel
    def add_rows(image: Bytes2, gain: float, out: Mutable[Floats1]) -> None: ...

A kernel takes its one signature from its annotations and is compiled, or loaded from the cache,
when its module is imported. So nothing compiles in the middle of a run, and nodes forked after
the import share the code. Arrays must be C-contiguous.
"""

import hashlib
import logging
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin, get_type_hints

import numba
from numba.core import event, types
from numba.core.types.containers import BaseTuple

Function = TypeVar("Function", bound=Callable[..., Any])

_CORE = Path(__file__).parent
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
# Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"afn", "arcp", "contract", "nsz", "reassoc"},
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. Arguments: scalars, `core.arrays` types, tuples."""
    hints = get_type_hints(function, include_extras=True)
    signature = tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_root() / _source_hash(Path(function.__code__.co_filename)))
    try:
        with event.install_listener("numba:compile", _Announcer()):
            return cast(Function, numba.njit([signature], cache=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = users_folder


def subroutine(function: Function) -> Function:
    """Mark a function that only kernels call. It is compiled as a part of them."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def cache_root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kinopsis"


def _numba_type(hint: Any, mutable: bool = False) -> Any:
    if hint in _SCALARS:
        return _SCALARS[hint]
    if get_origin(hint) is Annotated:
        dtype, dimensions, *marks = hint.__metadata__
        readonly = not (mutable or "mutable" in marks)
        return types.Array(getattr(types, dtype), dimensions, "C", readonly=readonly)
    if get_origin(hint) is tuple:
        return BaseTuple.from_types([_numba_type(part, mutable) for part in get_args(hint)])
    # numba converts no field of a named tuple, so its arrays are writable and its floats floats.
    fields = get_type_hints(hint, include_extras=True).values()
    return BaseTuple.from_types([_numba_type(field, True) for field in fields], hint)


@cache
def _source_hash(module: Path) -> str:
    """Hash a module with all of `core` that it imports: numba misses edits to other files."""
    sources: dict[Path, str] = {}
    pending = [module]
    while pending:
        path = pending.pop()
        if path not in sources:
            sources[path] = path.read_text(encoding="utf-8")
            for name in re.findall(r"^(?:from|import) kinopsis\.core\b(\S*)", sources[path], re.M):
                target = _CORE.joinpath(*name.split("."))
                pending += target.glob("*.py") if target.is_dir() else [target.with_suffix(".py")]
    return hashlib.sha256("".join(sorted(sources.values())).encode()).hexdigest()[:16]


@cache
def _announce_once() -> None:
    logging.getLogger("kinopsis").warning("Compiling the inner loops. Later runs reuse them.")


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        _announce_once()

    def on_end(self, _: object) -> None:
        pass
