"""Plans an export against what the target already holds, and sees its tasks through."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from tfprof_polars.batch.executors import InProcess
from tfprof_polars.batch.targets import Target, open_target
from tfprof_polars.batch.tasks import Item, Outcome, into_tasks, label_rows, run_task
from tfprof_polars.columns.threads import finished
from tfprof_polars.engine.engine import Engine
from tfprof_polars.engine.files import FilePart
from tfprof_polars.engine.inventory import Inventory
from tfprof_polars.engine.stored import StoredProfile
from tfprof_polars.errors import DatasetError, TfprofError
from tfprof_polars.ingest.profile import Profile
from tfprof_polars.model.options import ReadOptions
from tfprof_polars.sources.failures import Failure, all_failed, failure_rows
from tfprof_polars.sources.run_names import name_runs, place_of
from tfprof_polars.sources.search import Capture
from tfprof_polars.store.exports import read_rows
from tfprof_polars.store.manifest import Manifest

OpenExecutor = Callable[[int], AbstractContextManager[Executor]]
Advance = Callable[[int, int], None]

_LEAST_TASKS = 2 * (os.cpu_count() or 1)  # So that even a small export has work for every core.


def export_sources(
    inventory: Inventory,
    location: str,
    manifest: Manifest | None,
    labels: Mapping[str, str],
    options: ReadOptions,
    open_executor: OpenExecutor,
    advance: Advance,
    imported: Sequence[Profile] = (),
) -> Outcome:
    sources: list[Capture | StoredProfile | Profile] = [*inventory.captures, *inventory.stored, *imported]
    if not sources:
        raise all_failed(inventory.failures)
    if manifest is None and inventory.stored:  # An export can hand on only what it has.
        manifest = Manifest.shared_by([export.manifest for export in inventory.exports])
    with open_target(location, manifest) as target:
        changed, run_labels = _plan(sources, target, labels)
        outcome = Outcome(unchanged=len(sources) - len(changed), failures=list(inventory.failures))
        if changed:
            tasks = list(into_tasks(changed, _LEAST_TASKS))
            with open_executor(len(tasks)) as executor:
                _run(tasks, executor, target, options, outcome, lambda done: advance(done, len(changed)))
        for identity in target.committed.values() if labels else ():
            if identity.run_path in run_labels:  # Its other hosts too, which this export may not name.
                target.writer.put("labels", identity.profile_id, label_rows(identity, run_labels[identity.run_path]))
        outcome.failures.sort(key=lambda failure: failure.identity.path)
        _record_failures(target, inventory, sources, outcome.failures)
    return outcome


def export_loaded(
    engine: Engine, inventory: Inventory, location: str, tables: list[str] | None, labels: Mapping[str, str]
) -> None:
    if any(part.selection for part in engine.parts):
        raise DatasetError("an export holds whole profiles; load them without device and steps")
    try:
        manifest = None if tables is None else Manifest.choosing(tables)
    except ValueError as error:
        raise DatasetError(str(error)) from None
    known = list(engine.failures)
    outcome = export_sources(
        replace(inventory, captures=[], failures=known),
        location,
        manifest,
        {str(key): str(value) for key, value in labels.items()},
        ReadOptions(),
        lambda _: nullcontext(InProcess()),
        lambda _done, _total: None,
        [profile for part in engine.parts if isinstance(part, FilePart) for profile in part.profiles()],
    )
    if failures := [failure for failure in outcome.failures if failure not in known]:
        raise all_failed(failures)


def _plan(
    sources: Sequence[Capture | StoredProfile | Profile],
    target: Target,
    labels: Mapping[str, str],
) -> tuple[list[Item], dict[str, dict[str, str]]]:
    """The profiles to write, and the labels of each of the sources' runs."""
    identities = [source.identity for source in sources]
    places = {one.run_path: place_of(one) for one in identities}
    names = name_runs(places, {one.run_path: one.run for one in target.committed.values()})
    is_same = [
        one.profile_id in target.committed and target.committed[one.profile_id].fingerprint == one.fingerprint
        for one in identities
    ]
    run_paths = {one.profile_id: one.run_path for one in (*identities, *target.committed.values())}
    run_labels: defaultdict[str, dict[str, str]] = defaultdict(dict)
    if labels or not all(is_same):
        exports = {source.export: None for source in sources if isinstance(source, StoredProfile)}
        for export in (*exports, *target.exports):
            for profile_id, key, value in read_rows(export, "labels", ["profile_id", "key", "value"]):
                run_labels[run_paths.get(profile_id, "")][key] = value
    merged = {run_path: run_labels[run_path] | dict(labels) for run_path in places}
    changed = [
        Item(source, identity._replace(run=names[identity.run_path]), merged[identity.run_path])
        for source, identity, is_there in zip(sources, identities, is_same, strict=True)
        if not is_there
    ]
    return changed, merged


def _run(
    tasks: Iterable[list[Item]],
    executor: Executor,
    target: Target,
    options: ReadOptions,
    outcome: Outcome,
    advance: Callable[[int], None],
) -> None:
    """A task that breaks is tried again, each profile alone, so that only the culprit fails."""
    running = {executor.submit(run_task, task, target.writer, options): (task, False) for task in tasks}
    done = 0
    while running:
        advance(done)
        for future in finished(running):
            task, is_retry = running.pop(future)
            try:
                result = future.result()
            except DatasetError:
                raise  # A full disk would fail all the others too.
            except Exception as error:
                if not is_retry:
                    running |= {executor.submit(run_task, [one], target.writer, options): ([one], True) for one in task}
                    continue
                cause = str(error) if isinstance(error, TfprofError) else f"{type(error).__name__}: {error}"
                result = Outcome(failures=[Failure(task[0].identity, f"{task[0].identity.path}: {cause}")])
            done += len(task)
            outcome.written += result.written
            outcome.salvaged += result.salvaged
            outcome.failures += result.failures


def _record_failures(
    target: Target, inventory: Inventory, sources: Sequence[Capture | StoredProfile | Profile], failures: list[Failure]
) -> None:
    """An earlier failure is forgotten once its file has been read, or is gone from a source that was searched whole."""
    failing = {failure.identity.profile_id: failure for failure in failures}
    tried = {source.identity.profile_id for source in sources}
    folders = tuple(f"{source.rstrip('/')}/" for source in inventory.searched)
    earlier = {
        row[0]: row
        for export in target.exports
        for row in read_rows(export, "failures", ["profile_id", "path", "message"])
    }
    for profile_id, path, _ in earlier.values():
        if profile_id not in failing and (profile_id in tried or f"{path}/".startswith(folders)):
            target.forget_failure(profile_id)
    for profile_id, failure in failing.items():
        if earlier.get(profile_id, (None,))[-1] != failure.message:
            target.writer.put("failures", profile_id, failure_rows([failure]))
