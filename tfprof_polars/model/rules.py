"""The user's own rules, which put ops, kernels and host events into categories or classes, or make them steps."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from tfprof_polars.deferred import tomllib
from tfprof_polars.errors import TfprofError
from tfprof_polars.model.categories import OP_CLASSES, STEP_CATEGORIES

_EXAMPLE = 'write each rule as [[rule]], with match = "PATTERN" and category = "NAME" below it'
STEP = "step"
_OUTCOMES = {"category": STEP_CATEGORIES, "op_class": [name for name in OP_CLASSES if name != "other"], STEP: (STEP,)}


class Rule(NamedTuple):
    match: str  # A regular expression, found anywhere in a name.
    outcome: str  # A category, a class or STEP. So that no name is two of these, no rule gives the class `other`.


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
    return _first_match([rule for rule in rules if rule[1] in STEP_CATEGORIES], names)


def class_by_rules(rules: Sequence[tuple[str, str]], *names: pl.Expr) -> pl.Expr:
    return _first_match([rule for rule in rules if rule[1] in _OUTCOMES["op_class"]], names)


def is_step_by_rules(rules: Sequence[tuple[str, str]], name: pl.Expr) -> pl.Expr:
    return _first_match([rule for rule in rules if rule[1] == STEP], [name]).is_not_null()


def _first_match(rules: Sequence[tuple[str, str]], names: Sequence[pl.Expr]) -> pl.Expr:
    """The outcome of the first rule which matches one of the names; NULL if none does."""
    cases = [
        pl.when(pl.any_horizontal(name.str.contains(pattern) for name in names)).then(pl.lit(outcome))
        for pattern, outcome in rules
    ]
    return pl.coalesce(*cases, pl.repeat(None, pl.len(), dtype=pl.String))


def _checked(fields: object, place: str) -> Rule:
    own = dict(fields) if isinstance(fields, dict) else {}
    if own.get(STEP) is True:
        own[STEP] = STEP
    is_whole = any(set(own) == {"match", key} for key in _OUTCOMES)
    if not is_whole or not all(isinstance(one, str) and one for one in own.values()):
        raise TfprofError(f"{place}: needs exactly a match and one of category, op_class or step = true; {_EXAMPLE}")
    (key,) = set(own) - {"match"}
    rule = Rule(own["match"], own[key])
    if rule.outcome not in _OUTCOMES[key]:
        raise TfprofError(f"{place}: there is no {key} {rule.outcome}; there is {', '.join(_OUTCOMES[key])}")
    try:
        pl.Series([""]).str.contains(rule.match)
    except pl.exceptions.ComputeError as error:
        cause = re.search(r"error: (?!regex)(.*)", str(error))
        raise TfprofError(
            f"{place}: {rule.match} is no regular expression" + f" ({cause and cause[1]})" * bool(cause)
        ) from None
    return rule
