"""Writes Riegeli files as riegeli_records_file_format.md lays them out, with zeros for the hashes."""

import struct

import pyarrow as pa
from builder import varint

BLOCK = 1 << 16
FIRST_HEAD = bytes.fromhex("83af70d10d884a3f 0000000000000000 4000000000000000")
CODECS = {None: b"\0", "brotli": b"b", "zstd": b"z", "snappy": b"s"}


def chunk(kind, data=b"", count=0, decoded_size=0):
    return struct.pack("<8xQ8xc7sQ", len(data), kind, count.to_bytes(7, "little"), decoded_size) + data


def packed(data, codec):
    return varint(len(data)) + pa.compress(data, codec, asbytes=True) if codec else data


def simple_chunk(records, codec="brotli"):
    sizes, values = packed(b"".join(varint(len(record)) for record in records), codec), b"".join(records)
    return chunk(b"r", CODECS[codec] + varint(len(sizes)) + sizes + packed(values, codec), len(records), len(values))


def riegeli(*chunks):
    data, room = chunk(b"s") + b"".join(chunks), BLOCK - len(FIRST_HEAD)
    blocks = [data[at : at + room] for at in range(0, len(data), room)]
    return FIRST_HEAD + bytes(len(FIRST_HEAD)).join(blocks)
