"""Opens an XSpace and begins its scan, or says in one line why not. Nothing here needs Polars."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from typing import IO, NamedTuple, Protocol

from tfprof_polars.errors import ProfileError
from tfprof_polars.formats import sniff, wire
from tfprof_polars.formats.contents import Contents, read_contents
from tfprof_polars.formats.outline import Outline
from tfprof_polars.formats.projection import Projection
from tfprof_polars.formats.sniff import HEAD_BYTES
from tfprof_polars.formats.wire import DamageError
from tfprof_polars.ingest.roles import Roles, find_roles
from tfprof_polars.ingest.vocabulary import find_plane
from tfprof_polars.ingest.wanted_stats import project
from tfprof_polars.threads import in_background, result_of

if wire.IS_COMPILED:
    from tfprof_polars.formats.scan import Scan

_NOT_A_PROFILE = "is not a profile: it is neither an XSpace (*.xplane.pb) nor RunMetadata"


class File(Protocol):
    @property
    def label(self) -> str:
        """The path as the user would recognise it."""

    def open(self) -> AbstractContextManager[IO[bytes]]: ...

    def check_unchanged(self) -> None: ...


class OpenedXSpace(NamedTuple):
    outline: Outline
    salvage_note: str | None
    roles: Roles
    projection: Projection
    scan: "Scan | None"  # None without the compiled scanner.

    def abandon(self) -> None:
        if self.scan:
            self.scan.abandon()


_opened_ahead: dict[tuple[File, bool], Future[OpenedXSpace]] = {}


def open_xspace(file: File, *, salvage: bool) -> OpenedXSpace:
    ahead = _opened_ahead.pop((file, salvage), None)
    return result_of(ahead) if ahead else _open(file, salvage)


@contextmanager
def opening_ahead(file: File, *, salvage: bool) -> Iterator[None]:
    """Begin on another thread what the next `open_xspace` of this file will return or raise."""
    _opened_ahead[file, salvage] = in_background(lambda: _open(file, salvage))
    try:
        yield
    finally:
        if unused := _opened_ahead.pop((file, salvage), None):
            unused.add_done_callback(lambda done: done.exception() or done.result().abandon())


def _open(file: File, salvage: bool) -> OpenedXSpace:
    outline, salvage_note = read_outline(file, salvage=salvage)
    roles = find_roles(outline)
    projection = project(roles)
    return OpenedXSpace(outline, salvage_note, roles, projection, begin_scan(outline, projection))


def begin_scan(outline: Outline, projection: Projection) -> "Scan | None":
    return Scan(outline, projection) if wire.IS_COMPILED else None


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


def contents_of(file: File) -> Contents:
    with file.open() as stream:
        return read_contents(stream)


def read_outline(file: File, *, salvage: bool) -> tuple[Outline, str | None]:
    """Also a note, if the file was salvaged."""
    data, is_stream_cut = contents_of(file)
    head = data[:HEAD_BYTES].tobytes()
    is_named_so = ".xplane." in file.label.lower() or ".xspace." in file.label.lower()
    looks_so = is_named_so or find_plane(sniff.plane_name(head) or "") is not None
    cut = sniff.find_cut(data) or (sniff.Cut(len(data), None) if is_stream_cut else None)
    try:
        if cut is None and len(data):
            outline = Outline(data)
            if _holds_planes(outline):
                return outline, None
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
    if not cut.whole_bytes or not _holds_planes(outline := Outline(data[: cut.whole_bytes])):
        raise ProfileError(f"is {where}, inside its first plane, so there is nothing to salvage")
    lost = sniff.plane_name(data[cut.whole_bytes :][:HEAD_BYTES].tobytes())
    return outline, (
        f"Salvaged: the file is {where}. Kept: {', '.join(outline.plane_names)}. "
        f"Lost: {f'{lost} and ' if lost else ''}all that followed."
    )


def _holds_planes(outline: Outline) -> bool:
    """Any protobuf parses as an XSpace of sorts. A real one has a plane of a known name, or events with names."""
    return any(map(find_plane, outline.plane_names)) or bool(len(outline.line_planes) and len(outline.event_types.keys))
