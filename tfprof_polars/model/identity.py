"""What names a profile."""

from typing import NamedTuple


class Identity(NamedTuple):
    """The columns of `profiles` that are known before its file is read."""

    profile_id: str
    run: str
    host: str
    path: str
    run_path: str
    fingerprint: str
