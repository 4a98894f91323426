"""Lets one command at a time write to an export.

A lock only spares writers wasted work. What keeps the data safe when a lock fails is the log in commits.py.
"""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tfprof_polars.deferred import filelock
from tfprof_polars.store.folder import Folder, writing

Say = Callable[[str], None]

LEASE_SECONDS = 15.0  # A lease that is not renewed for so long is a dead writer's.

_RENEWALS_PER_LEASE = 5
_POLLS_PER_LEASE = 30
_WAITING = "another command is writing to it; waiting for that to finish"


class Lock(NamedTuple):
    is_held: Callable[[], bool]
    has_conditional_writes: bool


@contextmanager
def locked(folder: Folder, name: str, label: str, say: Say) -> Iterator[Lock]:
    """Wait for the file `name`: the system's lock on a disk, and a lease in a bucket."""
    if folder.is_remote:
        lease = _Lease(folder, name)
        with writing(label):
            is_safe = lease.acquire(lambda: say(f"{label}: {_WAITING}"))
        try:
            yield Lock(lease.is_held, is_safe)
        finally:
            lease.release()
        return
    with writing(label):
        Path(folder.location).mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder.url(name))
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            say(f"{label}: {_WAITING}")
            lock.acquire(poll_interval=0.1)
    try:
        yield Lock(lambda: True, True)
    finally:
        lock.release()


class _Lease:
    """A file that its holder keeps changing. Others watch it, so no two clocks are ever compared."""

    def __init__(self, folder: Folder, name: str) -> None:
        self._folder, self._name, self._owner = folder, name, uuid.uuid4().hex.encode()
        self._is_released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def acquire(self, on_waiting: Callable[[], None]) -> bool:
        """Returns whether the store has conditional writes."""
        seen, since = None, 0.0
        while (held := self._folder.read(self._name)) is not None or not self._folder.create(self._name, self._owner):
            if held is None:
                continue
            if seen is None:
                on_waiting()
            if held != seen:
                seen, since = held, time.monotonic()
            elif time.monotonic() - since > LEASE_SECONDS:
                self._folder.delete([self._name])
                continue
            time.sleep(LEASE_SECONDS / _POLLS_PER_LEASE)
        is_safe = self._folder.honours_conditions(self._name, self._owner)
        self._renewer.start()
        return is_safe

    def is_held(self) -> bool:
        return (self._folder.read(self._name) or b"").startswith(self._owner)

    def release(self) -> None:
        self._is_released.set()
        self._renewer.join()
        with suppress(OSError):  # It will run out.
            if self.is_held():
                self._folder.delete([self._name])

    def _renew(self) -> None:
        while not self._is_released.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE):
            with suppress(OSError):
                if not self.is_held():
                    return
                self._folder.write(self._name, self._owner + b" " + uuid.uuid4().hex.encode())
