"""Keeping an archive: what is in it, whether it is sound, and removing and compacting its runs."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import polars as pl

from tfprof_polars.engine.damage import damage_failures, has_source
from tfprof_polars.engine.inventory import Inventory
from tfprof_polars.engine.stored import StoredProfile
from tfprof_polars.errors import DatasetError
from tfprof_polars.model.layout import MANIFEST
from tfprof_polars.sources.failures import Failure, all_failed
from tfprof_polars.sources.walking import kind_of
from tfprof_polars.store import upkeep
from tfprof_polars.store.dataset import Dataset
from tfprof_polars.store.dataset_writer import DatasetWriter, Say
from tfprof_polars.store.verify import find_damage

Narrow = Callable[[Inventory], Inventory]

_RUNS = pl.Schema(
    {
        "run": pl.String(),
        "captured_at": pl.Datetime("us"),
        "hosts": pl.Int64(),
        "labels": pl.Map(pl.String(), pl.String()),
        "bytes": pl.Int64(),
        "is_compacted": pl.Boolean(),
        "is_outdated": pl.Boolean(),
    }
)


class Extent(NamedTuple):
    files: int
    bytes: int


class Listing(NamedTuple):
    runs: pl.DataFrame  # The oldest first.
    damage: list[Failure]
    extent: Extent


class Verdict(NamedTuple):
    profiles: int
    damage: list[Failure]
    hidden: list[str]  # The damaged files that look whole to an export.
    is_unfinished: bool


def list_runs(location: str, narrow: Narrow) -> Listing:
    inventory = narrow(_inventory(location))
    return Listing(_runs(inventory), inventory.checked().failures, _extent(_dataset_of(inventory)))


def verify(location: str) -> Verdict:
    dataset = _dataset_of(_inventory(location))
    evident = {one.name for one in dataset.damage(dataset.records)}
    damage = find_damage(dataset)
    hidden = [one.name for one in damage if one.name not in evident]
    return Verdict(len(dataset.records), damage_failures(dataset, damage, None), hidden, bool(dataset.manifest.job))


def remove_runs(
    location: str, narrow: Narrow, age: timedelta | None, say: Say, *, only_lost: bool, is_dry: bool
) -> tuple[pl.DataFrame, int]:
    """Returns the runs that meet every condition, and the number of nameless damaged profiles that go with them."""

    def choose() -> tuple[Inventory, list[str]]:
        inventory, nameless = narrow(_inventory(location)), []
        if age is not None:
            times = inventory.times()
            inventory = inventory.keeping(path for path in times if time.time() - times[path] > age.total_seconds())
        if only_lost:
            dataset = _dataset_of(inventory)
            damaged = {key for one in dataset.damage(dataset.records) for key in one.profile_ids}
            nameless = sorted(damaged - set(dataset.records))
            lost = (one for one in inventory.stored if one.key in damaged and not has_source(one.record))
            inventory = inventory.keeping(one.identity.run_path for one in lost)
        return inventory, nameless

    if is_dry:
        inventory, nameless = choose()
        return _runs(inventory), len(nameless)
    with _writing(location, say) as writer:
        inventory, nameless = choose()
        runs = _runs(inventory)
        if inventory.stored or nameless:
            upkeep.remove(writer, [*(profile.key for profile in inventory.stored), *nameless])
    return runs, len(nameless)


def compact(location: str, say: Say) -> tuple[Extent, Extent, list[Failure]]:
    """Returns its extent before and after, and the damage that kept profiles from being compacted."""
    with _writing(location, say) as writer:
        before = _extent(writer.dataset)
        upkeep.compact(writer)
        dataset = writer.dataset
        return before, _extent(dataset), damage_failures(dataset, dataset.damage(dataset.records))


@contextmanager
def _writing(location: str, say: Say) -> Iterator[DatasetWriter]:
    _check_is_dataset(location)
    with DatasetWriter.open(location, None, say) as writer:
        upkeep.finish_job(writer)
        yield writer


def _check_is_dataset(location: str) -> None:
    if not (kind := kind_of(location)):
        raise DatasetError(f"{location}: no such folder")
    if kind == "file":
        raise DatasetError(f"{location}: is a file; `tfprof dataset` works on the folder that an export wrote")
    if kind_of(f"{location.rstrip('/')}/{MANIFEST}") != "file":
        raise DatasetError(f"{location}: is no tfprof dataset, since it has no {MANIFEST}")


def _inventory(location: str) -> Inventory:
    _check_is_dataset(location)
    if (inventory := Inventory.of([location])).failures:
        raise all_failed(inventory.failures)
    return inventory


def _dataset_of(inventory: Inventory) -> Dataset:
    return next(export for export in inventory.exports if isinstance(export, Dataset))


def _runs(inventory: Inventory) -> pl.DataFrame:
    dataset, times, labels = _dataset_of(inventory), inventory.times(), inventory.labels()
    hosts: defaultdict[str, list[StoredProfile]] = defaultdict(list)
    for profile in inventory.stored:
        hosts[profile.identity.run_path].append(profile)
    rows = [
        {
            "run": own[0].identity.run,
            "captured_at": datetime.fromtimestamp(times[run_path], UTC).replace(tzinfo=None),
            "hosts": len(own),
            "labels": dict(sorted(labels[run_path].items())),
            "bytes": sum(dataset.bytes_of(one.key) for one in own),
            "is_compacted": not any(one.key in dataset.loose for one in own),
            "is_outdated": any(dataset.is_outdated(one.record) for one in own),
        }
        for run_path, own in hosts.items()
    ]
    return pl.DataFrame(rows, _RUNS).sort("captured_at", "run")


def _extent(dataset: Dataset) -> Extent:
    folder = dataset.folder
    names = [f"{table}/{name}" for table in dataset.manifest.folders for name in folder.names(table)]
    return Extent(len(names), sum(folder.size(name) or 0 for name in names))
