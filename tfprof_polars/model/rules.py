"""The user's own rules, which put ops, kernels and host events into categories by their names."""

import os
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from tfprof_polars.errors import TfprofError
from tfprof_polars.model.categories import STEP_CATEGORIES

_EXAMPLE = 'write each rule as [[rule]], with match = "PATTERN" and category = "NAME" below it'


class Rule(NamedTuple):
    match: str  # A regular expression, found anywhere in a name.
    category: str


def read_rules(path: str | os.PathLike[str]) -> tuple[Rule, ...]:
    try:
        document = tomllib.loads(Path(path).expanduser().read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise TfprofError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise TfprofError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise TfprofError(f"{path}: is not valid TOML: {error}") from None
    if set(document) != {"rule"} or not isinstance(document["rule"], list):
        found = f"has the keys {', '.join(document)}" if document else "has no rules"
        raise TfprofError(f"{path}: {found}; {_EXAMPLE}")
    return tuple(_checked(rule, f"{path}: rule {number}") for number, rule in enumerate(document["rule"], 1))


def category_by_rules(rules: Sequence[tuple[str, str]], *names: pl.Expr) -> pl.Expr:
    """That of the first rule which matches one of the names; NULL if none does."""
    cases = [
        pl.when(pl.any_horizontal(name.str.contains(pattern) for name in names)).then(pl.lit(category))
        for pattern, category in rules
    ]
    return pl.coalesce(*cases, pl.lit(None, pl.String))


def _checked(fields: object, place: str) -> Rule:
    is_whole = isinstance(fields, dict) and set(fields) == set(Rule._fields)
    if not isinstance(fields, dict) or not is_whole or not all(isinstance(one, str) and one for one in fields.values()):
        raise TfprofError(f"{place}: needs exactly a match and a category, both text; {_EXAMPLE}")
    rule = Rule(**fields)
    if rule.category not in STEP_CATEGORIES:
        raise TfprofError(f"{place}: there is no category {rule.category}; there is {', '.join(STEP_CATEGORIES)}")
    try:
        pl.Series([""]).str.contains(rule.match)
    except pl.exceptions.ComputeError as error:
        cause = re.search(r"error: (?!regex)(.*)", str(error))
        raise TfprofError(
            f"{place}: {rule.match} is no regular expression" + f" ({cause and cause[1]})" * bool(cause)
        ) from None
    return rule
