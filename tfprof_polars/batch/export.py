"""Sees an export through: its plan, its tasks, and its record of failures."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

from tfprof_polars.batch.executors import ClusterError, InProcess
from tfprof_polars.batch.planning import Plan, Wishes, plan_export
from tfprof_polars.batch.targets import Target, open_target
from tfprof_polars.batch.tasks import Item, Outcome, Source, into_tasks, run_task
from tfprof_polars.columns.threads import finished
from tfprof_polars.engine.damage import damage_failures
from tfprof_polars.engine.engine import Engine
from tfprof_polars.engine.files import FilePart
from tfprof_polars.engine.inventory import Inventory
from tfprof_polars.engine.rules_in_use import describe_rules
from tfprof_polars.engine.stored import StoredProfile
from tfprof_polars.errors import DatasetError, TfprofError
from tfprof_polars.ingest.profile import Profile
from tfprof_polars.model.options import ReadOptions
from tfprof_polars.sources.failures import Failure, all_failed
from tfprof_polars.store.dataset_writer import Say
from tfprof_polars.store.manifest import Manifest

OpenExecutor = Callable[[int], AbstractContextManager[Executor]]

_LEAST_TASKS = 2 * (os.cpu_count() or 1)  # So that even a small export has work for every core.


@dataclass(frozen=True)
class Runner:
    """Where the tasks run, and who hears of it."""

    open_executor: OpenExecutor = lambda _: nullcontext(InProcess())
    advance: Callable[[int, int], None] = lambda _done, _total: None
    say: Say = lambda _: None


@dataclass
class Report:
    plan: Plan
    outcome: Outcome
    damage: list[Failure]  # Of the target, which these sources could not repair.
    outdated: int  # The target's profiles that these sources could not refresh.


def export_sources(
    inventory: Inventory,
    location: str,
    manifest: Manifest | None,
    wishes: Wishes,
    options: ReadOptions,
    runner: Runner,
    loaded: Sequence[Profile] | None = None,
) -> Report:
    """`loaded` stands in for the inventory's captures, if they have been read already."""
    stored, damage = _undamaged(inventory)
    outcome = Outcome(failures=list({one.message: one for one in (*inventory.failures, *damage)}.values()))
    sources: list[Source] = [*(inventory.captures if loaded is None else loaded), *stored]
    if not sources:
        raise all_failed(outcome.failures)
    if manifest is None and stored:  # An export can hand on only what it has.
        manifest = Manifest.shared_by([export.manifest for export in inventory.exports])
    files = {capture.identity.profile_id: capture for capture in inventory.captures}
    with open_target(location, manifest, runner.say) as target:
        options = _with_rules(options, target, wishes, runner.say, is_read=bool(loaded)) if files or loaded else options
        plan = plan_export(sources, files, target, wishes, options.rules)
        target.move({key: identity for key, identity in plan.moves.items() if key in target.records})
        target.relabel(plan.labels)
        if plan.items:
            target.begin(plan.editions.values(), [item.identity.profile_id for item in plan.items])
            runner.advance(0, len(plan.items))
            tasks = list(into_tasks(plan.items, _LEAST_TASKS))
            with runner.open_executor(len(tasks)) as executor:
                _run(tasks, executor, target, options, outcome, lambda done: runner.advance(done, len(plan.items)))
            target.committed()
        outcome.failures.sort(key=lambda failure: failure.identity.path)
        _record_failures(target, inventory, plan, outcome.failures)
        _update_removed(target, plan)
        outdated = sum(map(target.is_outdated, target.records))
        if len(kinds := Counter(map(target.rules_of, target.records))) > 1:
            counts = " and ".join(f"{count:,} under {describe_rules(rules)}" for rules, count in kinds.items())
            runner.say(f"{location} now mixes profiles: {counts}. Export all their sources again with one --rules")
        return Report(plan, outcome, target.finish(), outdated)


def export_loaded(
    engine: Engine,
    inventory: Inventory,
    location: str,
    tables: list[str] | None,
    labels: Mapping[str, str],
) -> None:
    if any(part.selection for part in engine.parts):
        raise DatasetError("an export holds whole profiles; load them without device and steps")
    try:
        manifest = None if tables is None else Manifest.choosing(tables)
    except ValueError as error:
        raise DatasetError(str(error)) from None
    parts = [part for part in engine.parts if isinstance(part, FilePart)]
    report = export_sources(
        replace(inventory, failures=list(engine.failures)),
        location,
        manifest,
        Wishes({str(key): str(value) for key, value in labels.items()}),
        parts[0].options if parts else ReadOptions(),
        Runner(say=lambda message: warnings.warn(message, stacklevel=2)),
        [profile for part in parts for profile in part.profiles()],
    )
    if failures := [failure for failure in report.outcome.failures if failure not in engine.failures]:
        raise all_failed(failures)


def _with_rules(options: ReadOptions, target: Target, wishes: Wishes, say: Say, *, is_read: bool) -> ReadOptions:
    rules, label = target.latest_rules, target.label
    if rules and wishes.inherits_rules:
        say(f"{label} was exported under {describe_rules(rules)}, which apply again")
        return replace(options, rules=rules)
    if rules and is_read and not options.rules:
        raise DatasetError(f"{label}: was exported under {describe_rules(rules)}; load the profiles with rules too")
    return options


def _undamaged(inventory: Inventory) -> tuple[list[StoredProfile], list[Failure]]:
    """A copy of a damaged profile would look whole."""
    failures, lost = [], set()
    for export in inventory.exports:
        damage = export.damage([one.key for one in inventory.stored if one.export is export])
        failures += damage_failures(export, damage)
        lost |= {(export, key) for one in damage for key in one.profile_ids}
    return [one for one in inventory.stored if (one.export, one.key) not in lost], failures


def _run(
    tasks: Iterable[list[Item]],
    executor: Executor,
    target: Target,
    options: ReadOptions,
    outcome: Outcome,
    advance: Callable[[int], None],
) -> None:
    """A task that breaks is tried again, each profile alone, so that only the culprit fails."""
    location = target.writer.folder.location
    running = {executor.submit(run_task, task, location, options): (task, False) for task in tasks}
    done = 0
    while running:
        advance(done)
        for future in finished(running):
            task, is_retry = running.pop(future)
            try:
                result = future.result()
            except (DatasetError, ClusterError):
                raise  # A full disk or a lost scheduler would fail all the others too.
            except Exception as error:
                if not is_retry:
                    again = ([replace(one, is_new=False)] for one in task)  # The first try may have committed it.
                    running |= {executor.submit(run_task, one, location, options): (one, True) for one in again}
                    continue
                cause = str(error) if isinstance(error, TfprofError) else f"{type(error).__name__}: {error}"
                result = Outcome(failures=[Failure(task[0].identity, f"{task[0].identity.path}: {cause}")])
            done += len(task)
            outcome.written += result.written
            outcome.salvaged += result.salvaged
            outcome.failures += result.failures


def _record_failures(target: Target, inventory: Inventory, plan: Plan, failures: list[Failure]) -> None:
    """An earlier failure is forgotten once its file has been read, or is gone from a source that was searched whole."""
    failing = {one.identity.profile_id: one for one in failures if one.identity.profile_id not in target.records}
    tried = {identity.path for identity in plan.identities}
    folders = tuple(f"{source.rstrip('/')}/" for source in inventory.searched)
    forgotten = [
        key
        for key, (*_, path, _) in target.failures.items()
        if key not in failing and (key in target.records or path in tried or f"{path}/".startswith(folders))
    ]
    new = [one for key, one in failing.items() if target.failures.get(key, (None,))[-1] != one.message]
    target.record_failures(forgotten, new)


def _update_removed(target: Target, plan: Plan) -> None:
    removed = {
        key: record._replace(identity=plan.moves.get(key, record.identity))
        for key, record in target.removed.items()
        if key not in target.records
    }
    if removed != target.writer.removed:
        target.writer.save_removed(removed)
