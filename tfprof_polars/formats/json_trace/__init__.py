"""Chrome's trace JSON, read by the compiled scanner or, where there was no compiler, by Python's `json`."""

from collections.abc import Collection, Iterable
from importlib import import_module
from importlib.util import find_spec

from tfprof_polars.formats.json_trace.document import Document

IS_COMPILED = find_spec("tfprof_polars.formats.json_trace._scanner") is not None


def read_document(blocks: Iterable[bytes], describing: Collection[str]) -> Document:
    """The numbers of the `describing` arguments are part of an event's form."""
    decoder = import_module(f"{__name__}.{'scanned' if IS_COMPILED else 'parsed'}")
    document: Document = decoder.read(blocks, describing)
    return document
