"""Protobuf message classes declared in code, in a private pool so that they cannot clash with TensorFlow's."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tfprof_polars.deferred import descriptor_pb2, descriptor_pool, message_factory

# The numbers of FieldDescriptorProto's types and labels.
_SCALARS = {"double": 1, "int": 3, "uint": 4, "bytes": 12}  # Text is bytes too, so that bad UTF-8 fails no file.
_MESSAGE = 11
_OPTIONAL, _REPEATED = 1, 3


class Field(NamedTuple):
    number: int
    name: str
    type: str  # A key of _SCALARS, or another message.
    is_repeated: bool = False
    in_oneof: bool = False


def message_classes(messages: Mapping[str, Sequence[Field]]) -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="private.proto", syntax="proto2")
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        if any(field.in_oneof for field in fields):
            message.oneof_decl.add(name="choice")
        for field in fields:
            message.field.add(
                name=field.name,
                number=field.number,
                label=_REPEATED if field.is_repeated else _OPTIONAL,
                type=_SCALARS.get(field.type, _MESSAGE),
                type_name=None if field.type in _SCALARS else f".{field.type}",
                oneof_index=0 if field.in_oneof else None,
            )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in messages}
