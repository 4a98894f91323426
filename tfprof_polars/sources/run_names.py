"""Short, unique names for runs, and the choice among runs by name."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from tfprof_polars.errors import ProfileError
from tfprof_polars.model.identity import Identity
from tfprof_polars.sources.walking import parts

_PLUGIN = ("plugins", "profile")


class RunPlace(NamedTuple):
    parts: tuple[str, ...]  # Its whole path, without plugins/profile.
    depth: int  # How many of the last parts make its name, if no other run has that.


def is_plugin_folder(parts: tuple[str, ...]) -> bool:
    return parts[-3:-1] == _PLUGIN


def place_below(parts: tuple[str, ...], root_depth: int) -> RunPlace:
    """As TensorBoard would name it, given the first `root_depth` parts as its logdir."""
    if is_plugin_folder(parts):
        parts = parts[:-3] + parts[-1:]
    return RunPlace(parts or ("/",), max(1, len(parts) - root_depth))


def place_of(identity: Identity) -> RunPlace:
    """For a run that already has a name, which it keeps if it can."""
    name, path = (
        tuple(identity.run.split("/")),
        place_below(parts(re.sub(r"(?<=[^:/])//\d+$", "", identity.run_path)), 0).parts,
    )
    is_named_after_folder = path[-len(name) :] != name and path[-len(name) - 1 : -1] == name
    return RunPlace(path[: -len(name) - is_named_after_folder] + name, len(name))


def name_runs(places: Mapping[str, RunPlace], settled: Mapping[str, str]) -> dict[str, str]:
    """A name for each run path. Settled runs keep theirs; others that would share one take in parent folders."""
    depths = {path: place.depth for path, place in places.items() if path not in settled}
    while True:
        names = {
            path: "/".join(places[path].parts[-depth:]) if depth <= len(places[path].parts) else path
            for path, depth in depths.items()
        }
        uses = Counter([*names.values(), *settled.values()])
        clashing = [path for path, name in names.items() if uses[name] > 1 and depths[path] <= len(places[path].parts)]
        if not clashing:
            return names | dict(settled)
        for path in clashing:
            depths[path] += 1


def named_like(identities: Sequence[Identity], pattern: str) -> set[str]:
    """The paths of the runs that match."""
    chosen = {identity.run_path for identity in identities if is_named_like(identity.run, pattern)}
    if identities and not chosen:
        raise ProfileError(f"no run matches {pattern}; there is {some_of({identity.run for identity in identities})}")
    return chosen


def is_named_like(run: str, pattern: str) -> bool:
    """Whether the name, or a leading folder of it, matches."""
    is_inside = f"{run}/".startswith(pattern.rstrip("/") + "/")
    return is_inside or fnmatchcase(run, pattern) or fnmatchcase(run, pattern + "/*")


def natural_key(name: str) -> list[tuple[int, str]]:
    """Sorts 2 before 10."""
    return [(int(piece), "") if piece.isdecimal() else (-1, piece) for piece in re.split(r"(\d+)", name)]


def label_text(labels: Mapping[str, str]) -> str | None:
    return " ".join(f"{key}={value}" for key, value in sorted(labels.items())) or None


def some_of(names: Collection[str], most: int | None = 8) -> str:
    listed = sorted(names)[:most]
    return ", ".join(listed) + f" and {len(names) - len(listed):,} more" * (len(listed) < len(names))
