"""Protobuf message classes declared in code, in a private pool so that they cannot clash with TensorFlow's."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Proto = descriptor_pb2.FieldDescriptorProto
_SCALARS = {
    "int": _Proto.TYPE_INT64,
    "uint": _Proto.TYPE_UINT64,
    "double": _Proto.TYPE_DOUBLE,
    "bytes": _Proto.TYPE_BYTES,  # Text too, so that invalid UTF-8 does not fail the whole file.
}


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
                label=_Proto.LABEL_REPEATED if field.is_repeated else _Proto.LABEL_OPTIONAL,
                type=_SCALARS.get(field.type, _Proto.TYPE_MESSAGE),
                type_name=None if field.type in _SCALARS else f".{field.type}",
                oneof_index=0 if field.in_oneof else None,
            )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in messages}
