"""Writes small XSpace, HLO and RunMetadata files in code. Times are in microseconds."""

import struct
from pathlib import Path

import tfprof_polars as tp

US = 1_000_000
DATA = Path(__file__).parent.parent / "data"


class Ref(str):
    """A stat value that is stored as a reference to the plane's stat metadata."""


def varint(value):
    value &= (1 << 64) - 1
    out = bytearray()
    while value > 127:
        out.append(value & 127 | 128)
        value >>= 7
    return bytes([*out, value])


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    raw = value.encode(errors="surrogateescape") if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(raw)) + raw


def message(*pairs):
    return b"".join(field(number, value) for number, value in pairs if value is not None)


class Line:
    def __init__(self, plane, name, line_id, timestamp_ns):
        self.plane, self.events = plane, []
        self.head = message((1, line_id), (2, name), (3, timestamp_ns))

    def event(self, name, start, duration, /, *, meta=None, display=None, occurrences=None, **stats):
        place = (2, round(start * US)) if occurrences is None else (5, occurrences)
        key = name if isinstance(name, int) else self.plane.event_type(name, display, meta or {})
        self.events.append(message((1, key), place, (3, round(duration * US))) + self.plane.stats(4, stats))
        return self

    def encode(self):
        return self.head + b"".join(field(4, event) for event in self.events)


class Plane:
    def __init__(self, name, plane_id, stats):
        self.name, self.id, self.lines, self.types, self.stat_ids = name, plane_id, [], {}, {}
        self.own_stats = self.stats(6, stats)

    def line(self, name="thread", *, id=None, timestamp_ns=0):
        self.lines.append(Line(self, name, len(self.lines) + 1 if id is None else id, timestamp_ns))
        return self.lines[-1]

    def event_type(self, name, display=None, stats=()):
        body = message((2, name), (4, display)) + self.stats(5, dict(stats))
        return self.types.setdefault(body, len(self.types) + 1)

    def stats(self, number, stats):
        return b"".join(field(number, field(1, self._id(name)) + self._value(value)) for name, value in stats.items())

    def encode(self):
        types = [message((1, key), (2, field(1, key) + body)) for body, key in self.types.items()]
        names = [message((1, key), (2, message((1, key), (2, name)))) for name, key in self.stat_ids.items()]
        parts = [(3, line.encode()) for line in self.lines] + [(4, one) for one in types] + [(5, one) for one in names]
        return message((1, self.id), (2, self.name), *parts) + self.own_stats

    def _id(self, name):
        return self.stat_ids.setdefault(name, len(self.stat_ids) + 1)

    def _value(self, value):
        if isinstance(value, Ref):
            return field(7, self._id(value))
        if isinstance(value, int):
            return field(3 if value >= 1 << 63 else 4, value)
        return field({float: 2, str: 5, bytes: 6}[type(value)], value)


class Space:
    def __init__(self, *, errors=(), warnings=()):
        self.planes, self.notes = {}, [(2, text) for text in errors] + [(3, text) for text in warnings]

    def plane(self, name, /, *, id=0, **stats):
        if name not in self.planes:
            self.planes[name] = Plane(name, id, stats)
        return self.planes[name]

    def thread(self, name="python", **options):
        return self.plane("/host:CPU").line(name, **options)

    def stream(self, gpu=0, name="Stream #1(Compute)", **options):
        return self.plane(f"/device:GPU:{gpu}", id=gpu).line(name, **options)

    def tpu(self, core, name):
        return self.plane(f"/device:TPU:{core}", id=core, device_type_string="TPU v5").line(name)

    def embed(self, module, program_id, proto):
        self.plane("/host:metadata").event_type(f"{module}({program_id})", stats={"Hlo Proto": proto})

    def encode(self):
        return message(*((1, plane.encode()) for plane in self.planes.values()), *self.notes)

    def write(self, path):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(self.encode())
        return path

    def load(self, **options):
        return tp.load(self.encode(), **options)


def instruction(name, opcode, *, op_name=None, op_type=None, kind=None, calls=None, frame=None, id=None):
    metadata = message((1, op_type), (2, op_name), (15, frame))
    return message((1, name), (2, opcode), (7, metadata), (11, kind), (35, id), (38, calls and varint(calls)))


def hlo(computations, *, source=None):
    """`computations` maps ids to instructions. `source` is the (file, line) of stack frame 1."""
    bodies = [(3, message(*((2, one) for one in body), (5, key))) for key, body in computations.items()]
    frames = source and message((1, source[0]), (3, message((1, 1), (3, source[1]))), (4, field(1, 1)))
    return field(1, message(*bodies, (17, frames)))


def tpu_op(line, name, start, duration, category="convolution", *, event_stats=None, occurrences=None, **meta):
    symbol = sum(name.encode())
    meta = {"program_id": 7, "symbol_id": symbol, "hlo_category": category} | meta
    options = {"display": name, "meta": meta, "occurrences": occurrences, **(event_stats or {})}
    return line.event(f"%{name} = f32[8] op()", start, duration, **options)


def training(durations, *, ops=None, wait=0, numbered=True, start_ns=None):
    """A marked step of each duration on one thread: it waits for input, then runs each op for its share."""
    space, now = Space(), 0
    if start_ns:
        space.plane("Task Environment", profile_start_time=start_ns)
    thread = space.thread()
    for number, duration in enumerate(durations):
        thread.event("train", now, duration, _r=1, **({"step_num": number} if numbered else {}))
        at = now + wait
        if wait:
            thread.event("IteratorGetNextOp::DoCompute", now, wait)
        for name, share in (ops or {"dense:MatMul": 1}).items():
            thread.event(name, at, (duration - wait) * share * 0.999)
            at += (duration - wait) * share
        now += duration
    return space


def record(name, start, elapsed, *, op=None, label=None, memory=None):
    label = label or (op and f"{name} = {op}(x)")
    return message((1, name), (2, start), (4, elapsed), (5, elapsed), (6, memory and field(2, memory)), (8, label))


def run_metadata(devices):
    return field(1, message(*((1, message((1, name), *((2, one) for one in rows))) for name, rows in devices.items())))


def graph(nodes):
    """`nodes` are (name, op, data_format)."""
    attributes = [layout and message((1, "data_format"), (2, field(2, layout))) for _, _, layout in nodes]
    return message(*((1, message((1, n), (2, op), (5, a))) for (n, op, _), a in zip(nodes, attributes, strict=True)))


def rows(profiles, query):
    """The query's rows, with each `_ps` column in microseconds."""
    frame = profiles.sql(query)
    scaled = [name.endswith("_ps") for name in frame.columns]
    return [
        tuple(cell / US if is_time and cell is not None else cell for cell, is_time in zip(row, scaled, strict=True))
        for row in frame.rows()
    ]


def breakdown(profiles, where="true", table="step_breakdown"):
    query = f"select category, sum(time_ps)::bigint as t_ps from {table} where time_ps > 0 and {where} group by 1"
    return dict(rows(profiles, query))


def wall_time(profiles, where="true"):
    """The microseconds of each (category, cause)."""
    query = f"select category, cause, sum(time_ps)::bigint as t_ps from wall_time where {where} group by all"
    return {(category, cause): time for category, cause, time in rows(profiles, query)}
