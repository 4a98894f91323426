"""Finds what the files of a folder declare, so that adding a format, backend, table or command is one new file."""

import pkgutil
from importlib import import_module
from typing import Any


def discover(package: str, attribute: str) -> list[Any]:
    """The value of `attribute` in each module of the package that has one, in the order of their names."""
    names = sorted(module.name for module in pkgutil.iter_modules(import_module(package).__path__))
    modules = (import_module(f"{package}.{name}") for name in names)
    return [getattr(module, attribute) for module in modules if hasattr(module, attribute)]
