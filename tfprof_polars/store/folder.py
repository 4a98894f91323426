"""A dataset's files, on a disk or in a bucket. Each is replaced at once, never written in place."""

import os
import shutil
import tempfile
import uuid
import weakref
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tfprof_polars.columns.threads import result_of
from tfprof_polars.model.layout import PENDING
from tfprof_polars.sources.locations import canonical, digest, is_url, open_filesystem, remote_errors

_REQUESTS_AT_ONCE = 16


class Folder:
    """Names are relative, such as `steps/empty.parquet`. What was listed is remembered."""

    def __init__(self, location: str) -> None:
        self.location, self.is_remote = canonical(location), is_url(location)
        self._listings: dict[str, dict[str, int]] | None = None
        self._copies = Path(tempfile.gettempdir(), f"tfprof-{uuid.uuid4().hex}")
        weakref.finalize(self, shutil.rmtree, self._copies, ignore_errors=True)

    def url(self, name: str) -> str:
        return f"{self.location}/{name}"

    def names(self, subfolder: str) -> Collection[str]:
        """The names of the files directly in it."""
        if self.is_remote:
            return self._remote_listings().get(subfolder, {}).keys()
        try:
            return os.listdir(self.url(subfolder))  # noqa: PTH208
        except (FileNotFoundError, NotADirectoryError):
            return []

    def size(self, name: str) -> int | None:
        """None if it is not there."""
        if self.is_remote:
            subfolder, _, file_name = name.rpartition("/")
            return self._remote_listings().get(subfolder, {}).get(file_name)
        try:
            return Path(self.url(name)).stat().st_size
        except OSError:
            return None

    def is_empty(self, ignored: Collection[str]) -> bool:
        tops = [key.partition("/")[0] for key in self._remote_listings() if key] if self.is_remote else []
        return not {*self.names(""), *tops} - set(ignored)

    def read(self, name: str) -> bytes:
        if not self.is_remote:
            return Path(self.url(name)).read_bytes()
        with self._remote() as (filesystem, root):
            # One request, where `cat_file` first asks for the size.
            self._copies.mkdir(exist_ok=True)
            filesystem.get_file(f"{root}/{name}", str(path := self._copies / uuid.uuid4().hex))
            return path.read_bytes()

    def local_paths(self, names: Collection[str]) -> list[str]:
        """A bucket's files are downloaded once. That takes far fewer requests than reading them in place."""
        if not self.is_remote:
            return list(map(self.url, names))
        self._copies.mkdir(exist_ok=True)
        with self._remote() as (filesystem, root):

            def download(name: str) -> None:
                filesystem.get_file(f"{root}/{name}", str(partial := self._copies / uuid.uuid4().hex))
                partial.replace(self._copy(name))

            _for_each(download, [name for name in names if not self._copy(name).exists()])
        return [str(self._copy(name)) for name in names]

    def drop_copies(self, names: Iterable[str]) -> None:
        for name in names if self.is_remote else ():
            self._copy(name).unlink(missing_ok=True)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A local folder for files that are still being written, from which `install` takes them."""
        parent = None if self.is_remote else Path(self.url(PENDING))
        with tempfile.TemporaryDirectory(prefix="tfprof-", dir=parent, ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def install(self, files: Mapping[str, Path]) -> None:
        """Put each local file under its name, in no particular order."""
        if not self.is_remote:
            for name, path in files.items():
                Path(self.url(name)).parent.mkdir(exist_ok=True)
                os.replace(path, self.url(name))  # noqa: PTH105
            return
        with self._remote() as (filesystem, root):
            if not self.location.startswith(("s3", "gs", "gcs")):  # There it would create the bucket.
                for subfolder in {name.rpartition("/")[0] for name in files}:
                    filesystem.makedirs(f"{root}/{subfolder}", exist_ok=True)
            _for_each(lambda name: filesystem.put_file(str(files[name]), f"{root}/{name}"), files)
        self._note({name: path.stat().st_size for name, path in files.items()})

    def write(self, name: str, data: bytes) -> None:
        with self.scratch() as scratch:
            (path := scratch / "new.tmp").write_bytes(data)
            self.install({name: path})

    def delete(self, names: Collection[str]) -> None:
        if not self.is_remote:
            for name in names:
                Path(self.url(name)).unlink(missing_ok=True)
            return
        with self._remote() as (filesystem, root):

            def delete(name: str) -> None:
                with suppress(FileNotFoundError):
                    filesystem.rm_file(f"{root}/{name}")

            _for_each(delete, names)
        self._note(dict.fromkeys(names))

    def list_anew(self) -> None:
        self._listings = None

    def _copy(self, name: str) -> Path:
        return self._copies / f"{digest(name)}.parquet"

    def _note(self, sizes: Mapping[str, int | None]) -> None:
        self.drop_copies(sizes)
        for name, size in sizes.items() if self._listings is not None else ():
            subfolder, _, file_name = name.rpartition("/")
            listing = self._remote_listings().setdefault(subfolder, {})
            listing.pop(file_name, None)
            listing |= {} if size is None else {file_name: size}

    def _remote_listings(self) -> dict[str, dict[str, int]]:
        if self._listings is None:
            listings: defaultdict[str, dict[str, int]] = defaultdict(dict)
            with self._remote() as (filesystem, root):
                for path, details in filesystem.find(root, detail=True).items():
                    subfolder, _, file_name = path.removeprefix(root.rstrip("/") + "/").rpartition("/")
                    if file_name and path != root:
                        listings[subfolder][file_name] = details["size"] or 0
            self._listings = dict(listings)
        return self._listings

    @contextmanager
    def _remote(self) -> Iterator[tuple[Any, str]]:
        with remote_errors(self.location):
            yield open_filesystem(self.location)


def _for_each(request: Callable[[str], object], names: Iterable[str]) -> None:
    pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
    try:
        for future in [pool.submit(request, name) for name in names]:
            result_of(future)
    finally:
        pool.shutdown(cancel_futures=True)
