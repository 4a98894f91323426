"""From the files of one profile to its tables, or to one line that says why not."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import PurePosixPath
from typing import IO, Protocol

import polars as pl

from tfprof_polars.errors import ProfileError
from tfprof_polars.formats import run_metadata, sniff
from tfprof_polars.formats.contents import MAPPED_FROM_BYTES, Contents, read_contents
from tfprof_polars.formats.sniff import HEAD_BYTES
from tfprof_polars.formats.wire import DamageError
from tfprof_polars.formats.xspace import XSpace
from tfprof_polars.ingest.profile import Profile
from tfprof_polars.ingest.run_profile import NO_GRAPH, RunProfile
from tfprof_polars.ingest.vocabulary import find_plane
from tfprof_polars.ingest.xspace_profile import XSpaceProfile
from tfprof_polars.schema import Identity

_RUNS_AT_ONCE = 50
_NOT_A_PROFILE = "is not a profile: it is neither an XSpace (*.xplane.pb) nor RunMetadata"
_NO_RECORDS = "is not a profile: it holds no step_stats; record with trace_level=FULL_TRACE"


class File(Protocol):
    @property
    def label(self) -> str:
        """The path as the user would recognise it."""

    def open(self) -> AbstractContextManager[IO[bytes]]: ...

    def check_unchanged(self) -> None: ...


def read_xspace(identity: Identity, file: File, *, salvage: bool) -> Profile:
    @contextmanager
    def reopen() -> Iterator[XSpace]:
        with naming(file):
            if kept is None:
                file.check_unchanged()
            yield kept or _open_xspace(file, salvage=salvage)[0]

    with naming(file):
        space, salvage_note = _open_xspace(file, salvage=salvage)
        kept = space if space.size < MAPPED_FROM_BYTES else None
        return XSpaceProfile(identity, space, reopen, salvage_note)


def read_runs(identity: Identity, runs: Sequence[File], graphs: Sequence[File]) -> Profile:
    """A bad file costs its own run, not the folder's."""
    skipped: dict[str, str] = {}

    @contextmanager
    def skipping(file: File) -> Iterator[None]:
        try:
            with naming(file):
                yield
        except ProfileError as error:
            skipped[file.label] = str(error)

    def decode(batch: list[tuple[File, bytes]]) -> Iterator[tuple[str, pl.DataFrame]]:
        names = [PurePosixPath(file.label).name for file, _ in batch]
        try:
            frames = run_metadata.read_records([data for _, data in batch])
        except ProfileError:  # One by one, to learn which.
            for name, (file, data) in zip(names, batch, strict=True):
                frames = []
                with skipping(file):
                    frames = run_metadata.read_records([data])
                yield from ((name, frame) for frame in frames)
        else:
            yield from zip(names, frames, strict=True)

    def records() -> Iterator[tuple[str, pl.DataFrame]]:
        for first in range(0, len(runs), _RUNS_AT_ONCE):
            batch = []
            for file in runs[first : first + _RUNS_AT_ONCE]:
                with skipping(file):
                    batch.append((file, run_metadata.as_run_metadata(_whole_contents(file).data)))
            yield from decode(batch) if batch else ()
        if all(file.label in skipped for file in runs):
            raise ProfileError("\n".join(skipped.values()))

    nodes = [NO_GRAPH]
    for file in graphs:
        with skipping(file):
            nodes.append(run_metadata.read_graph(_whole_contents(file).data))
    profile = RunProfile(identity, records(), pl.concat(nodes).drop_nulls("name"))
    profile.skipped = skipped
    return profile


@contextmanager
def naming(file: File) -> Iterator[None]:
    """Put the file's name in front of whatever goes wrong with it."""
    try:
        yield
    except ProfileError as error:
        raise ProfileError(f"{file.label}: {error}") from None
    except OSError as error:
        raise ProfileError(f"{file.label}: {error.strerror or error}") from None
    except MemoryError:
        raise ProfileError(f"{file.label}: needs more memory than this process may have") from None


def _contents(file: File) -> Contents:
    with file.open() as stream:
        return read_contents(stream)


def _whole_contents(file: File) -> Contents:
    contents = _contents(file)
    head = contents.data[:HEAD_BYTES].tobytes()
    found = sniff.detect(head)
    if found is sniff.Format.XSPACE:
        raise ProfileError(sniff.other_file_type(head) or sniff.text_conversion(contents.data) or _NO_RECORDS)
    if contents.is_cut or (not found.is_text and sniff.find_cut(contents.data)):
        raise ProfileError(sniff.text_conversion(contents.data) or f"is cut short at byte {len(contents.data):,}")
    return contents


def _open_xspace(file: File, *, salvage: bool) -> tuple[XSpace, str | None]:
    data, is_stream_cut = _contents(file)
    head = data[:HEAD_BYTES].tobytes()
    is_named_so = ".xplane." in file.label.lower() or ".xspace." in file.label.lower()
    looks_so = is_named_so or find_plane(sniff.plane_name(head) or "") is not None
    cut = sniff.find_cut(data) or (sniff.Cut(len(data), None) if is_stream_cut else None)
    try:
        if cut is None and len(data):
            space = XSpace(data)
            if _holds_planes(space):
                return space, None
    except DamageError as error:
        cause = sniff.other_file_type(head) or sniff.text_conversion(data)
        raise ProfileError(cause or (str(error) if looks_so else _NOT_A_PROFILE)) from None
    if cause := (None if is_stream_cut else sniff.other_file_type(head)) or sniff.text_conversion(data):
        raise ProfileError(cause)
    if cut is None or not looks_so:
        raise ProfileError("is not a profile: it holds no planes" if is_named_so else _NOT_A_PROFILE)
    where = f"cut short at byte {len(data):,}" + (f" of at least {cut.expected_bytes:,}" if cut.expected_bytes else "")
    if not salvage:
        raise ProfileError(f"is {where}; --salvage reads the planes that are whole")
    if not cut.whole_bytes or not _holds_planes(space := XSpace(data[: cut.whole_bytes])):
        raise ProfileError(f"is {where}, inside its first plane, so there is nothing to salvage")
    lost = sniff.plane_name(data[cut.whole_bytes :][:HEAD_BYTES].tobytes())
    return space, (
        f"Salvaged: the file is {where}. Kept: {', '.join(space.planes['name'])}. "
        f"Lost: {f'{lost} and ' if lost else ''}all that followed."
    )


def _holds_planes(space: XSpace) -> bool:
    """Any protobuf parses as an XSpace of sorts. A real one has a plane of a known name, or events with names."""
    return any(map(find_plane, space.planes["name"])) or bool(space.lines.height and space.event_types.height)
