"""Decorators that compile inner loops with numba.

    @kernel
    def add_rows(image: Bytes2, gain: float, out: Mutable[Floats1]) -> None: ...

A kernel takes its one signature from its annotations and is compiled, or loaded from the cache,
when its module is imported. So nothing compiles in the middle of a run, and nodes forked after
the import share the code. Arrays must be C-contiguous.
"""

import logging
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin, get_type_hints

import numba
from numba.core import event, types
from numba.core.types.containers import BaseTuple

from kinopsis.core.compiled_cache import caching

Function = TypeVar("Function", bound=Callable[..., Any])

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
    with caching(function), event.install_listener("numba:compile", _Announcer()):
        return cast(Function, numba.njit([signature], cache=True, **_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """Mark a function that only kernels call. It is compiled as a part of them."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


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
def _announce_once() -> None:
    logging.getLogger("kinopsis").warning("Compiling the inner loops. Later runs reuse them.")


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        _announce_once()

    def on_end(self, _: object) -> None:
        pass
