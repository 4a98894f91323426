"""The largest input that is accepted. docs/input.md lists these for users."""

from tfprof_polars.errors import ProfileError

FILE_BYTES = 16 << 30
TEXT_BYTES = 256 << 20
GZIP_RATIO = 100
GZIP_FREE_BYTES = 64 << 20  # Small files may expand by any ratio.
JSON_DEPTH = 64  # Of an event, or of any other member of a trace.
JSON_VALUE_BYTES = 64 << 20  # Likewise, and so of any string.
ARCHIVE_FILES = 1_000_000
PLANES = 10_000
LINES = 1_000_000
EVENTS = 200_000_000
RECORDS = 50_000_000  # Of any other repeated message: names, metadata stats, HLO instructions, node records.
TIME_PS = 1 << 60  # 13 days. A few such values can be added without leaving Int64.


def refuse_above(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise ProfileError(f"has {count:,} {what}, above the limit of {limit:,}")
