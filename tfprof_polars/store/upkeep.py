"""Compacts a dataset and removes profiles from it. Each job can be begun again after a kill at any point."""

import glob
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import duckdb

from tfprof_polars.columns.threads import in_background, result_of
from tfprof_polars.errors import DatasetError
from tfprof_polars.query.connection import connect
from tfprof_polars.query.quoting import literal, literals
from tfprof_polars.store.dataset import COPIED, copy_name, loose_name, pack_name
from tfprof_polars.store.dataset_writer import DatasetWriter
from tfprof_polars.store.profile_writer import writing

PACK_BYTES = 256 << 20  # Within what Spark, BigQuery, Snowflake and Power BI read well, and quick to rewrite.


def finish_job(writer: DatasetWriter) -> None:
    """Whatever a killed command left undone."""
    if writer.manifest.job == "compact":
        try:
            compact(writer)
        except DatasetError:
            if writer.manifest.job:  # Else it was undone, and its cause must not stop every other command.
                raise
    elif writer.manifest.job:
        tidy(writer)


def remove(writer: DatasetWriter, profile_ids: Collection[str]) -> None:
    """They are gone, all at once, when the manifest says so."""
    records = writer.dataset.records
    writer.save_removed(writer.removed | {one: records[one] for one in profile_ids if one in records})
    writer.save(replace(writer.manifest, job="tidy", removing=tuple(profile_ids)))
    tidy(writer)


def tidy(writer: DatasetWriter) -> None:
    """Delete every row and file that does not count, so that other readers see what tfprof does."""
    _clear(writer)
    writer.finish()


def compact(writer: DatasetWriter) -> None:
    """Profiles with a damaged file stay loose, and a damaged compacted file stops it."""
    writer.save(replace(writer.manifest, job="compact"))
    _clear(writer)
    dataset = writer.dataset
    try:
        damage = dataset.damage(dataset.records)
        if broken := [one.name for one in damage if one.name in dataset.packs(one.table)]:
            remedy = "export the sources again, or remove the runs that `tfprof dataset verify` names"
            raise DatasetError(f"{writer.label}: cannot compact while {broken[0]} is damaged; {remedy}")
        damaged = {profile_id for one in damage for profile_id in one.profile_ids}
        ids = [one for one in dataset.records if one in dataset.loose and one not in damaged]
        for table in reversed(_tables(writer)) if ids else ():
            _append(writer, table, ids)
    except DatasetError:
        tidy(writer)
        raise
    writer.delete([loose_name("profiles", one) for one in ids])
    tidy(writer)


def _tables(writer: DatasetWriter) -> list[str]:
    """`profiles` comes first, since it decides what counts."""
    return ["profiles", *(table for table in writer.manifest.folders if table not in ("profiles", "failures"))]


def _clear(writer: DatasetWriter) -> None:
    dataset = writer.reopen()
    packed, loose = set(dataset.packed), dataset.loose - set(writer.manifest.removing)
    for table in _tables(writer):
        writer.delete(dataset.stray_packs(table))
        for name in dataset.packs(table):
            if dataset.whole([name]):
                is_copy_wrong = table in COPIED and (
                    not dataset.whole([copy_name(table)]) or dataset.ids_in(copy_name(table)) - packed
                )
                if (ids := dataset.ids_in(name)) - packed or is_copy_wrong:
                    _write_pack(writer, name, [name], ids & packed)
            elif not dataset.lost_with_packs(table, packed):  # Nothing that it held is needed any more.
                spare = dataset.readable_packs(table) or dataset.whole(dataset.files(table, dataset.records))
                if spare or len(dataset.packs(table)) > 1:
                    _write_pack(writer, name, spare[:1], packed if table in COPIED else ())
                else:
                    writer.save(replace(writer.manifest, packs={**writer.manifest.packs, table: 0}))
                    writer.delete([name])
        # In a bucket, the files of a profile that is not yet committed may be another export's.
        is_safe = (lambda one: one in packed or one in writer.manifest.removing) if writer.folder.is_remote else bool
        writer.delete([loose_name(table, one) for one in dataset.loose_ids(table) if one not in loose and is_safe(one)])
    writer.reopen()


def _append(writer: DatasetWriter, table: str, profile_ids: Sequence[str]) -> None:
    """Add these profiles' loose files to the table's last compacted file, and to new ones once that is full."""
    dataset, packs = writer.dataset, writer.dataset.packs(table)
    if not (names := dataset.files(table, profile_ids)):
        return
    first = max(0, len(packs) - 1)
    shares = list(_shares(writer, table, [*packs[first:], *names]))
    # A plain glob takes its columns from one file, so all must have the same.
    columns = _columns(writer, [*packs, *names]) if first or len(shares) > 1 else {}
    for name in packs[:first]:
        if _columns(writer, [name]).keys() != columns.keys():
            _write_pack(writer, name, [name], columns=columns)
    for number, share in enumerate(shares, first):
        if share != [pack_name(table, number)] or _columns(writer, share).keys() != columns.keys():
            _write_pack(writer, pack_name(table, number), share, columns=columns)
    writer.save(replace(writer.manifest, packs={**writer.manifest.packs, table: first + len(shares)}))


def _shares(writer: DatasetWriter, table: str, names: Sequence[str]) -> Iterator[list[str]]:
    share: list[str] = []
    total = 0
    for name in names:
        size = writer.folder.size(name) or 0
        if share and total + size > PACK_BYTES and table not in COPIED:
            yield share
            share, total = [], 0
        share.append(name)
        total += size
    yield share


def _columns(writer: DatasetWriter, names: Sequence[str]) -> dict[str, str]:
    with writing(writer.label), connect() as connection:
        writer.dataset.attach(connection)
        relation = connection.sql(f"FROM {writer.dataset.scan(names, ', union_by_name = true')}")
        return dict(zip(relation.columns, map(str, relation.types), strict=True))


def _write_pack(
    writer: DatasetWriter,
    name: str,
    sources: Sequence[str],
    only: Collection[str] | None = None,
    columns: dict[str, str] | None = None,
) -> None:
    table = name.partition("/")[0]
    with writing(writer.label), writer.folder.scratch() as scratch, connect() as connection:
        files = literals(map(glob.escape, writer.folder.local_paths(sources)))
        select = f"FROM read_parquet([{files}], hive_partitioning = false, union_by_name = true)"
        if only is not None:
            select += f" WHERE profile_id IN ({literals(['', *only])})"
        if table == "profiles":
            select = _with_sizes(writer, select)
        if columns:
            nulls = ", ".join(f'NULL::{kind} AS "{column}"' for column, kind in columns.items())
            select = f"(SELECT {nulls} WHERE false) UNION ALL BY NAME ({select})"
        path = scratch / "pack.tmp"
        _run(connection, f"COPY ({select}) TO {literal(str(path))} (FORMAT parquet, COMPRESSION zstd)")
        data = path.read_bytes() if table in COPIED else None
        writer.folder.install({name: path})
        if data:
            writer.folder.write(copy_name(table), data)
    writer.folder.drop_copies(sources)


def _with_sizes(writer: DatasetWriter, profiles: str) -> str:
    """Format 1 did not record a profile's size, and its files are about to go."""
    dataset = writer.dataset
    unsized = [key for key, record in dataset.records.items() if record.bytes is None]
    cases = " ".join(f"WHEN {literal(key)} THEN {dataset.bytes_of(key)}" for key in unsized)
    rows = f"({profiles}) UNION ALL BY NAME SELECT NULL::BIGINT AS _bytes WHERE false"
    return f"SELECT * REPLACE (CASE profile_id {cases} ELSE _bytes END AS _bytes) FROM ({rows})" if cases else profiles


def _run(connection: duckdb.DuckDBPyConnection, statement: str) -> None:
    try:
        result_of(in_background(lambda: connection.execute(statement).complete()))
    except KeyboardInterrupt:
        connection.interrupt()
        raise
