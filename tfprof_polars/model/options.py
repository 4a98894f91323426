"""The choices that change how a profile's file is read."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    salvage: bool = False  # Read what is whole of a truncated file.
    rules: tuple[tuple[str, str], ...] = ()  # The user's own, as (pattern, category). rules.py reads them.
