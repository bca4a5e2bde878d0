"""Package-level names that import their module on first use."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_names(**modules: str) -> Callable[[str], Any]:
    """Return a package's `__getattr__`, given the module that defines each name.

    Importing a module compiles its kernels, so a program should pay only for what it uses.
    """

    def load(name: str) -> Any:
        if name not in modules:
            raise AttributeError(name)
        return getattr(import_module(modules[name]), name)

    return load
