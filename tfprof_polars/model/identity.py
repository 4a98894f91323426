"""What names a profile, and what tells it from others. sources/ works these out."""

from datetime import datetime
from typing import NamedTuple


class Identity(NamedTuple):
    """The columns of `profiles` that are known before its file is read."""

    profile_id: str
    run: str
    host: str
    path: str
    run_path: str
    fingerprint: str


PROFILE = Identity._fields[:3]  # The columns that say whose a row is.


class CaptureTime(NamedTuple):
    started_at: datetime | None  # In UTC.
    duration_ps: int | None


class Record(NamedTuple):
    """What an export knows of one of its profiles."""

    identity: Identity
    stored_run: str  # The name in its rows. In format 2, two exports at once could give two runs the same.
    edition: str
    content: str  # `<bytes on disk>:<bytes unpacked>:<SHA-256 of those>`. Format 1 has none.
    started_at: datetime | None
    duration_ps: int | None
    is_salvaged: bool
    bytes: int  # Its share of its files, as they were first written.
