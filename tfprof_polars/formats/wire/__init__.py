"""The protobuf wire format, read by the compiled scanner or, where there was no compiler, by the protobuf library."""

from importlib import import_module
from importlib.util import find_spec

from tfprof_polars.columns.arrays import Flags
from tfprof_polars.formats.wire.messages import Messages

IS_COMPILED = find_spec("tfprof_polars.formats.wire._scanner") is not None


def open_messages(data: Flags) -> Messages:
    """One message, which fills `data`."""
    decoder = import_module(f"{__name__}.{'scanned' if IS_COMPILED else 'parsed'}")
    messages: Messages = decoder.open_whole(data)
    return messages
