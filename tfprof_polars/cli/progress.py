"""Shows on a terminal that a command is at work, once it has taken two seconds and until it prints its answer."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import IO, TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from rich.progress import Progress as Display

QUIET_SECONDS = 2.0


class Progress:
    def __init__(self) -> None:
        self._text, self._is_over = "Working", False
        self._display: Display | None = None
        self._lock = threading.Lock()

    def advance(self, doing: str, done: int, total: int) -> None:
        """Of some profiles. Once all are done, the command is merely working."""
        counted = f"{doing} profiles: {done:,} of {total:,} done" if total > 1 else f"{doing} the profile"
        with self._lock:
            self._text = counted if done < total else "Working"
            if self._display:
                self._display.update(self._display.task_ids[0], description=self._text)

    def show(self) -> None:
        from rich import console, progress

        with self._lock:
            if not self._is_over:
                columns = progress.SpinnerColumn(), "{task.description}"
                terminal = console.Console(stderr=True)
                self._display = progress.Progress(*columns, console=terminal, transient=True, redirect_stdout=False)
                self._display.add_task(self._text)
                self._display.start()

    def end(self) -> None:
        with self._lock:
            self._is_over = True
            if self._display:
                self._display.stop()
                self._display = None


class _Output:
    """Standard output. The first write to it ends the progress."""

    def __init__(self, stream: IO[str], progress: Progress) -> None:
        self._stream, self._progress = stream, progress

    def __getattr__(self, name: str) -> Any:
        if name in ("write", "writelines", "buffer", "flush"):
            self._progress.end()
        return getattr(self._stream, name)


@contextmanager
def showing_progress() -> Iterator[Progress]:
    progress = Progress()
    if not sys.stderr.isatty():
        yield progress
        return
    timer = threading.Timer(QUIET_SECONDS, progress.show)
    timer.start()
    try:
        with redirect_stdout(cast(IO[str], _Output(sys.stdout, progress))):
            yield progress
    finally:
        timer.cancel()
        progress.end()
