"""Libraries that are slow to import and that most commands never use. Each is imported when it is first touched."""

from importlib import import_module
from typing import Any


class _Deferred:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self._name), attribute)


fsspec = _Deferred("fsspec")
pyarrow = _Deferred("pyarrow")
text_format = _Deferred("google.protobuf.text_format")
descriptor_pb2 = _Deferred("google.protobuf.descriptor_pb2")
descriptor_pool = _Deferred("google.protobuf.descriptor_pool")
message_factory = _Deferred("google.protobuf.message_factory")
filelock = _Deferred("filelock")
loky = _Deferred("loky")
tomllib = _Deferred("tomllib")
psutil = _Deferred("psutil")
