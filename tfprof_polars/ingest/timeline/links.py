"""The links between events of different lines: contexts, kernel launches and thread-pool regions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tfprof_polars.columns import _walks
from tfprof_polars.columns.arrays import Array, Indices, Longs, Mask, unset, where
from tfprof_polars.columns.distinct import FirstRows
from tfprof_polars.columns.gathering import follow, take, tally
from tfprof_polars.columns.series import coalesce, filled
from tfprof_polars.formats.sparse import Sparse
from tfprof_polars.ingest.timeline.roles import Role
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.timeline.vocabulary import HostEvent, Stat

_PROGRAM_LAUNCH = 12  # The one type of context whose ends lie in different processes.
_CROWD = 64  # A context with this many producers and as many consumers is a constant id, not a link.
_MIXER = np.int64(0x2545F4914F6CDD1D)
GET_NEXT = (HostEvent.ITERATOR_GET_NEXT_OP, HostEvent.ITERATOR_GET_NEXT_AS_OPTIONAL_OP)


class Ends(NamedTuple):
    """One end of some links. Ends with equal (space, key) belong together."""

    events: Indices
    space: Indices
    key: Longs


class Contexts(NamedTuple):
    """A context is numbered by its first producer's row. Only those with both ends are listed as consumed."""

    producers: Indices
    produced: Indices
    consumers: Indices
    consumed: Indices


def match(sources: Ends, targets: Ends) -> tuple[Indices, Indices]:
    """The first source row with the same (space, key), for each source and each target; -1 if there is none."""
    first = FirstRows(sources.space, sources.key)
    return first.own, first.find(targets.space, targets.key)


def _match_in_ranks(timeline: Timeline, sources: Ends, targets: Ends) -> tuple[Indices, Indices]:
    """Merged ranks use the same ids. A target takes a source of its own rank, and only else one of another."""
    anywhere = match(sources, targets)
    if not timeline.has_ranks:
        return anywhere
    ranks = timeline.kinds["rank"].to_numpy()
    own = match(*(one._replace(key=one.key * _MIXER + ranks[timeline.kind[one.events]]) for one in (sources, targets)))
    return own[0], np.where(own[1] >= 0, own[1], anywhere[1])


def keyed(events: Indices, key: Array) -> Ends:
    return Ends(events, np.zeros(len(events), np.int32), np.ascontiguousarray(key, np.int64))


def correlated_on_host(timeline: Timeline) -> Sparse:
    """The host's events that have a correlation id."""
    return timeline.sparse(Stat.CORRELATION_ID, timeline.has_role(Role.HOST))


def find_launches(timeline: Timeline, on_host: Sparse) -> Indices:
    """The event of `correlated_on_host` with the same correlation id as each event of a stream; -1 if there is none."""
    device_events = timeline.select(timeline.has_role(Role.STREAM))
    if not len(device_events):
        return device_events
    wanted, is_known = timeline.lookup(Stat.CORRELATION_ID, device_events)
    launches = keyed(*on_host)
    return np.where(
        is_known, follow(launches.events, _match_in_ranks(timeline, launches, keyed(device_events, wanted))[1]), -1
    )


def recorded_ends(timeline: Timeline, *, is_producer: bool) -> Ends:
    """The contexts that events name in their `_p` or `_c` stats. A context's space is its type and process."""
    events, ids = timeline.sparse(Stat.PRODUCER_ID if is_producer else Stat.CONSUMER_ID)
    kinds, process = timeline.kinds, timeline.kinds["process"]
    usual = next((one for one in timeline.planes["process"].to_list() if one is not None), 0)
    context_type = filled(kinds[f"stat.{Stat.PRODUCER_TYPE if is_producer else Stat.CONSUMER_TYPE}"], 0)
    if not is_producer:
        process = coalesce(kinds[f"stat.{Stat.CONSUMER_PROCESS_ID}"], process)
    processes = np.where(context_type == _PROGRAM_LAUNCH, usual, filled(process, usual))
    space = (processes % (1 << 23) * 256 + context_type % 256).astype(np.int32)
    return Ends(events, take(space, take(timeline.kind, events)), ids)


def find_contexts(timeline: Timeline, implied: Sequence[tuple[Ends, Ends]]) -> Contexts:
    """`implied` has the producers and consumers of each kind of link that only a backend can see."""
    found = [_linked(timeline, recorded_ends(timeline, is_producer=True), recorded_ends(timeline, is_producer=False))]
    for pair in implied:
        own, first = _linked(timeline, *pair), sum(len(one.producers) for one in found)
        found.append(own._replace(produced=own.produced + first, consumed=own.consumed + first))
    return Contexts(*map(np.concatenate, zip(*found, strict=True)))


def _linked(timeline: Timeline, sources: Ends, targets: Ends) -> Contexts:
    produced, consumed = _match_in_ranks(timeline, sources, targets)
    is_linked = consumed >= 0
    producer_counts = tally(produced, len(produced))
    if producer_counts.max(initial=0) >= _CROWD:
        is_crowded = (producer_counts >= _CROWD) & (tally(consumed[is_linked], len(produced)) >= _CROWD)
        is_linked &= ~take(is_crowded, consumed)
    return Contexts(sources.events, produced, targets.events[is_linked], consumed[is_linked])


def find_regions(timeline: Timeline) -> tuple[Indices, Indices]:
    """The events that start and stop each piece of work on a thread pool."""
    brackets = timeline.placed(
        timeline.select(timeline.is_named(HostEvent.THREADPOOL_START_REGION, HostEvent.THREADPOOL_STOP_REGION))
    )
    is_opening = timeline.matches(timeline.is_named(HostEvent.THREADPOOL_START_REGION), brackets)
    closer = unset(len(brackets))
    _walks.pair_brackets(take(timeline.line, brackets), is_opening.view(np.uint8), closer)
    closed = where(closer >= 0)
    return take(brackets, closed), take(brackets, take(closer, closed))


def keyed_by_stats(timeline: Timeline, condition: pl.Expr | Mask, stats: tuple[Stat, Stat]) -> Ends:
    """The events that meet a condition and have the first of two stats, keyed by both."""
    events = timeline.select(condition)
    first, is_known = timeline.lookup(stats[0], events)
    key = first * _MIXER + timeline.ints(stats[1], events, 0)
    return keyed(events[is_known], key[is_known])
