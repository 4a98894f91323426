# distutils: language = c++
# cython: cdivision=True, initializedcheck=False
"""Bounds-checked reading of the protobuf wire format into columns. The long loops run without the GIL.

Messages are given as byte ranges of one buffer. Damage raises ValueError with the offset of the bad field.
"""

cimport cython
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy
from libcpp.string cimport string
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector
from cython.operator cimport dereference

import numpy as np

cdef enum:
    VARINT = 0
    FIXED64 = 1
    SIZED = 2
    GROUP_START = 3
    GROUP_END = 4
    FIXED32 = 5

    LINE_EVENT = 4 << 3 | SIZED
    EVENT_METADATA_ID = 1 << 3 | VARINT
    EVENT_OFFSET = 2 << 3 | VARINT
    EVENT_DURATION = 3 << 3 | VARINT
    EVENT_STAT = 4 << 3 | SIZED
    EVENT_OCCURRENCES = 5 << 3 | VARINT
    STAT_METADATA_ID = 1 << 3 | VARINT
    STAT_DOUBLE = 2 << 3 | FIXED64
    STAT_UINT = 3 << 3 | VARINT
    STAT_INT = 4 << 3 | VARINT
    STAT_TEXT = 5 << 3 | SIZED
    STAT_BYTES = 6 << 3 | SIZED
    STAT_REF = 7 << 3 | VARINT

    IGNORED = -1
    SHARED = -2
    DIRECT_IDS = 4096
    RECENT_BITS = 14
    RECENT_SLOTS = 1 << RECENT_BITS

ctypedef const uint8_t* Cursor

cdef struct Field:
    uint64_t tag
    uint64_t value  # For a sized field its length; its bytes end where the field ends.

cdef struct Stat:
    uint64_t key
    uint64_t tag  # Of its value; 0 if it has none.
    uint64_t value
    Cursor end  # Of a sized value.


cdef inline Cursor read_varint(Cursor at, Cursor end, uint64_t* value) noexcept nogil:
    cdef uint64_t result = 0
    cdef int shift = 0
    if at < end and at[0] < 128:
        value[0] = at[0]
        return at + 1
    while at < end and shift < 70:
        result |= <uint64_t>(at[0] & 127) << shift
        if at[0] < 128:
            value[0] = result
            return at + 1
        at += 1
        shift += 7
    return NULL


cdef inline Cursor read_token(Cursor at, Cursor end, Field* field) noexcept nogil:
    cdef int wire_type, byte
    at = read_varint(at, end, &field.tag)
    if at == NULL or field.tag >> 32:
        return NULL
    wire_type = field.tag & 7
    if wire_type == VARINT:
        return read_varint(at, end, &field.value)
    if wire_type == SIZED:
        at = read_varint(at, end, &field.value)
        return at + field.value if at != NULL and field.value <= <uint64_t>(end - at) else NULL
    field.value = 0
    if wire_type == FIXED64 and end - at >= 8:
        for byte in range(8):
            field.value |= <uint64_t>at[byte] << 8 * byte
        return at + 8
    if wire_type == FIXED32 and end - at >= 4:
        return at + 4
    return at if wire_type == GROUP_START or wire_type == GROUP_END else NULL


cdef Cursor skip_group(Cursor at, Cursor end) noexcept nogil:
    cdef Field field
    cdef int64_t depth = 1
    while depth:
        at = read_token(at, end, &field)
        if at == NULL:
            return NULL
        depth += (field.tag & 7 == GROUP_START) - (field.tag & 7 == GROUP_END)
    return at


cdef int fail(int64_t offset) except -1 with gil:
    raise ValueError(offset)


cdef Cursor read_any_field(Cursor base, Cursor at, Cursor end, Field* field) except NULL nogil:
    cdef Cursor after = read_token(at, end, field)
    if after != NULL and field.tag & 7 == GROUP_START:
        after = skip_group(after, end)
    if after == NULL or field.tag < 8 or field.tag & 7 == GROUP_END:
        fail(at - base)
    return after


cdef inline Cursor read_common_field(Cursor at, Cursor end, Field* field) noexcept nogil:
    """A varint or sized field with a tag of one byte, as nearly all are; NULL for anything else."""
    cdef uint64_t value = 0
    if at[0] < 8 or at[0] & 0x85:
        return NULL
    field.tag = at[0]
    at = read_varint(at + 1, end, &value)
    field.value = value
    if at == NULL or field.tag & 7 == VARINT:
        return at
    return at + value if value <= <uint64_t>(end - at) else NULL


cdef inline Cursor read_field(Cursor base, Cursor at, Cursor end, Field* field) except NULL nogil:
    """Expects at < end."""
    cdef Field other
    cdef Cursor after = read_common_field(at, end, field)
    if after == NULL:
        after = read_any_field(base, at, end, &other)
        field[0] = other
    return after


cdef inline bint read_whole_varint(Cursor at, int64_t size, uint64_t* value) noexcept nogil:
    """Read `size` bytes as one varint, without a loop, if they are one. At least 8 bytes must be readable."""
    cdef uint64_t high_bits = 0x8080808080808080ULL, word = 0, mask, rest = 0
    cdef int byte
    if size < 1 or size > 10:
        return False
    for byte in range(8):
        word |= <uint64_t>at[byte] << 8 * byte
    mask = ~0ULL >> 64 - 8 * min(size, 8)
    word &= mask
    if size <= 8:
        if word & high_bits != high_bits & mask >> 8:
            return False
    elif word & high_bits != high_bits or read_varint(at + 8, at + size, &rest) != at + size:
        return False
    word = word & 0x007F007F007F007FULL | (word & 0x7F007F007F007F00ULL) >> 1
    word = word & 0x00003FFF00003FFFULL | (word & 0x3FFF00003FFF0000ULL) >> 2
    value[0] = word & 0x0FFFFFFFULL | (word & 0x0FFFFFFF00000000ULL) >> 4 | rest << 56
    return True


cdef inline int read_stat(Cursor base, Cursor data_end, Cursor at, Cursor end, Stat* stat) except -1 nogil:
    cdef Field field
    # Recorders write a short id and then one integer or reference.
    if end - at > 3 and data_end - at >= 11 and at[0] == STAT_METADATA_ID and at[1] < 128:
        if at[2] in (STAT_UINT, STAT_INT, STAT_REF) and read_whole_varint(at + 3, end - at - 3, &stat.value):
            stat.key, stat.tag, stat.end = at[1], at[2], end
            return 0
    stat.key, stat.tag, stat.value, stat.end = 0, 0, 0, end
    while at < end:
        at = read_field(base, at, end, &field)
        if field.tag == STAT_METADATA_ID:
            stat.key = field.value
        elif field.tag in (STAT_DOUBLE, STAT_UINT, STAT_INT, STAT_TEXT, STAT_BYTES, STAT_REF):
            stat.tag, stat.value, stat.end = field.tag, field.value, at
    return 0


cdef inline bint is_ascii(Cursor at, Cursor end) noexcept nogil:
    cdef uint8_t bits = 0
    while at < end:
        bits |= at[0]
        at += 1
    return bits < 128


@cython.final
cdef class Distinct:
    """Numbers byte strings in the order of their first appearance."""

    cdef unordered_map[string, int32_t] numbers
    cdef vector[string] texts
    cdef int32_t[RECENT_SLOTS] recent  # A guess for each quick hash, which spares most look-ups in the map.

    cdef inline int32_t number(self, const char* text, size_t size) except -1 nogil:
        cdef uint64_t mixed = size, word
        cdef size_t at
        for at in range(size // 8):
            memcpy(&word, text + 8 * at, 8)
            mixed = (mixed ^ word) * 0x9E3779B97F4A7C15ULL
        for at in range(size - size % 8, size):
            mixed = (mixed ^ <uint8_t>text[at]) * 0x9E3779B97F4A7C15ULL
        cdef int32_t* guess = &self.recent[mixed >> 64 - RECENT_BITS]
        if (
            <size_t>guess[0] >= self.texts.size()
            or self.texts[guess[0]].size() != size
            or memcmp(self.texts[guess[0]].data(), text, size)
        ):
            guess[0] = self.look_up(text, size)
        return guess[0]

    cdef int32_t look_up(self, const char* text, size_t size) except -1 nogil:
        cdef string key = string(text, size)
        found = self.numbers.find(key)
        if found != self.numbers.end():
            return dereference(found).second
        self.numbers[key] = self.texts.size()
        self.texts.push_back(key)
        return self.texts.size() - 1


def count(const uint8_t[::1] data, const int64_t[::1] starts, const int64_t[::1] ends, uint64_t tag):
    cdef Cursor base = &data[0], at, end
    cdef Field field
    cdef int64_t message, found = 0
    with nogil:
        for message in range(starts.shape[0]):
            at, end = base + starts[message], base + ends[message]
            while at < end:
                at = read_field(base, at, end, &field)
                found += field.tag == tag
    return found


def find(const uint8_t[::1] data, const int64_t[::1] starts, const int64_t[::1] ends, uint64_t tag, int64_t total):
    result = np.empty(total, np.int64), np.empty(total, np.int64), np.empty(total, np.int32)
    cdef int64_t[::1] found_starts = result[0], found_ends = result[1]
    cdef int32_t[::1] sources = result[2]
    cdef Cursor base = &data[0], at, end
    cdef Field field
    cdef int64_t message, row = 0
    with nogil:
        for message in range(starts.shape[0]):
            at, end = base + starts[message], base + ends[message]
            while at < end and row < total:
                at = read_field(base, at, end, &field)
                if field.tag == tag:
                    found_starts[row] = at - base - field.value
                    found_ends[row] = at - base
                    sources[row] = message
                    row += 1
    return tuple(column[:row] for column in result)


def pick(const uint8_t[::1] data, const int64_t[::1] starts, const int64_t[::1] ends, const int32_t[::1] rows,
         int64_t row_count, const int16_t[::1] slot_of_tag, const uint8_t[::1] is_wanted_text):
    shape = max(slot_of_tag) + 1, row_count
    result = np.zeros(shape, np.int16), np.zeros(shape, np.int64)
    cdef int16_t[:, ::1] tags = result[0]
    cdef int64_t[:, ::1] values = result[1]
    cdef Distinct texts = Distinct()
    cdef Cursor base = &data[0], at, end
    cdef Field field
    cdef int64_t message
    cdef int16_t slot
    with nogil:
        for message in range(starts.shape[0]):
            at, end = base + starts[message], base + ends[message]
            while at < end:
                at = read_field(base, at, end, &field)
                slot = slot_of_tag[field.tag] if field.tag < <uint64_t>slot_of_tag.shape[0] else -1
                if slot < 0:
                    continue
                if is_wanted_text[field.tag]:
                    field.value = texts.number(<const char*>(at - field.value), field.value)
                tags[slot, rows[message]] = field.tag
                values[slot, rows[message]] = field.value
    return *result, texts.texts


def first_varints(const uint8_t[::1] data, const int64_t[::1] starts, const int64_t[::1] ends, uint64_t number):
    result = np.full(starts.shape[0], -1, np.int64)
    cdef uint64_t[::1] values = result.view(np.uint64)
    cdef Cursor base = &data[0], at, end
    cdef Field field
    cdef int64_t message
    with nogil:
        for message in range(starts.shape[0]):
            at, end = base + starts[message], base + ends[message]
            while at < end:
                at = read_field(base, at, end, &field)
                if field.tag == number << 3 | VARINT:
                    values[message] = field.value
                    break
                if field.tag == number << 3 | SIZED and field.value:
                    if read_varint(at - field.value, at, &values[message]) == NULL:
                        fail(at - base - field.value)
                    break
    return result


def cut(const uint8_t[::1] data, const int64_t[::1] starts, const int64_t[::1] ends, uint64_t tag, int64_t most):
    cdef vector[int64_t] pieces
    cdef Cursor base = &data[0], at, end, piece
    cdef Field field
    cdef int64_t message, found
    with nogil:
        for message in range(starts.shape[0]):
            at, end = base + starts[message], base + ends[message]
            while at < end:
                piece, found = at, 0
                while at < end and found < most:
                    at = read_field(base, at, end, &field)
                    found += field.tag == tag
                if found:
                    pieces.push_back(message)
                    pieces.push_back(piece - base)
                    pieces.push_back(at - base)
                    pieces.push_back(found)
    return np.array(pieces, np.int64).reshape(-1, 4)


def stats(const uint8_t[::1] data, const int64_t[::1] starts, const int64_t[::1] ends, uint64_t tag, int64_t room,
          bint with_bytes):
    result = np.empty(room, np.int32), np.empty(room, np.int64), np.empty(room, np.uint8), np.empty(room, np.int64)
    cdef int32_t[::1] owners = result[0]
    cdef int64_t[::1] keys = result[1], values = result[3]
    cdef uint8_t[::1] numbers = result[2]
    cdef Distinct texts = Distinct()
    cdef Cursor base = &data[0], at, end
    cdef Field field
    cdef Stat stat
    cdef int64_t message, row = 0
    with nogil:
        for message in range(starts.shape[0]):
            at, end = base + starts[message], base + ends[message]
            while at < end and row < room:
                at = read_field(base, at, end, &field)
                if field.tag == tag:
                    read_stat(base, base + data.shape[0], at - field.value, at, &stat)
                    if stat.tag == STAT_BYTES and not with_bytes:
                        stat.tag = 0
                    elif stat.tag & 7 == SIZED:
                        stat.value = texts.number(<const char*>(stat.end - stat.value), stat.value)
                    owners[row], keys[row], numbers[row], values[row] = message, stat.key, stat.tag >> 3, stat.value
                    row += 1
    return *[column[:row] for column in result], texts.texts


@cython.final
cdef class EventScanner:
    cdef const uint8_t[::1] data
    cdef vector[uint8_t] is_real
    cdef vector[int16_t] direct_roles
    cdef unordered_map[uint64_t, int16_t] other_roles
    # Room for one value per event of a piece, in each slot.
    cdef int32_t[:, ::1] own_events
    cdef int64_t[:, ::1] own_values
    cdef vector[int64_t] own_counts
    cdef Distinct kinds, unusual_texts
    cdef vector[char] key
    cdef size_t key_size

    def __init__(self, const uint8_t[::1] data, list is_real, int64_t piece_events):
        self.data = data
        self.is_real = is_real
        self.own_events = np.empty((len(is_real), piece_events), np.int32)
        self.own_values = np.empty((len(is_real), piece_events), np.int64)
        self.kinds, self.unusual_texts = Distinct(), Distinct()

    def set_roles(self, dict roles):
        cdef uint64_t stat_id
        self.direct_roles.assign(DIRECT_IDS, IGNORED)
        self.other_roles.clear()
        for signed_id, role in roles.items():
            stat_id = <uint64_t><int64_t>signed_id
            if stat_id < DIRECT_IDS:
                self.direct_roles[stat_id] = role
            else:
                self.other_roles[stat_id] = role

    def scan(self, int64_t start, int64_t stop, uint64_t group,
             int32_t[::1] kinds, int64_t[::1] offsets, int64_t[::1] durations):
        cdef Cursor base = &self.data[0]
        cdef Cursor at = base + start, end = base + stop
        cdef Field field
        cdef int64_t event = 0, most = min(kinds.shape[0], self.own_events.shape[1])
        self.own_counts.assign(self.is_real.size(), 0)
        with nogil:
            while at < end and event < most:
                at = read_field(base, at, end, &field)
                if field.tag == LINE_EVENT:
                    self.read_event(base, at - field.value, at, group, event, &offsets[event], &durations[event])
                    kinds[event] = self.kinds.number(self.key.data(), self.key_size)
                    event += 1
        return {
            slot: (self.own_events.base[slot, :found], self.own_values.base[slot, :found])
            for slot, found in enumerate(self.own_counts)
            if found
        }

    def kind_keys(self):
        return self.kinds.texts

    def non_ascii_texts(self):
        return self.unusual_texts.texts

    cdef inline int read_event(self, Cursor base, Cursor at, Cursor end, uint64_t group, int64_t event,
                               int64_t* offset, int64_t* duration) except -1 nogil:
        cdef Field field, placement
        cdef Cursor field_start
        cdef uint64_t[2] head = [group, 0]
        placement.tag = placement.value = duration[0] = 0
        if self.key.size() < sizeof(head) + (end - at):
            self.key.resize(sizeof(head) + (end - at))
        self.key_size = sizeof(head)
        while at < end:
            field_start = at
            at = read_field(base, at, end, &field)
            if field.tag == EVENT_STAT:
                if self.sort_stat(base, at - field.value, at, event):
                    memcpy(self.key.data() + self.key_size, field_start, at - field_start)
                    self.key_size += at - field_start
            elif field.tag == EVENT_METADATA_ID:
                head[1] = field.value
            elif field.tag == EVENT_DURATION:
                duration[0] = field.value
            elif field.tag == EVENT_OFFSET or field.tag == EVENT_OCCURRENCES:
                placement = field
        memcpy(self.key.data(), head, sizeof(head))
        offset[0] = placement.value if placement.tag == EVENT_OFFSET else 0
        if placement.tag == EVENT_OCCURRENCES:
            self.keep(self.is_real.size() - 1, event, placement.value)
        return 0

    cdef inline int sort_stat(self, Cursor base, Cursor at, Cursor end, int64_t event) except -1 nogil:
        """Keep the stat if it is the event's own, and say whether it is one that events share."""
        cdef Stat stat
        cdef int16_t role = IGNORED
        cdef double real
        read_stat(base, base + self.data.shape[0], at, end, &stat)
        if stat.tag == STAT_TEXT and not is_ascii(stat.end - stat.value, stat.end):
            self.unusual_texts.number(<const char*>(stat.end - stat.value), stat.value)
        if stat.key < self.direct_roles.size():
            role = self.direct_roles[stat.key]
        elif not self.other_roles.empty() and self.other_roles.count(stat.key):
            role = self.other_roles[stat.key]
        if role >= 0 and (stat.tag == STAT_INT or stat.tag == STAT_UINT):
            if self.is_real[role]:
                real = <int64_t>stat.value
                memcpy(&stat.value, &real, sizeof(real))
            self.keep(role, event, stat.value)
        elif role >= 0 and stat.tag == STAT_DOUBLE and self.is_real[role]:
            self.keep(role, event, stat.value)
        return role == SHARED

    cdef inline void keep(self, size_t slot, int64_t event, int64_t value) noexcept nogil:
        cdef int64_t found = self.own_counts[slot]
        if found and self.own_events[slot, found - 1] == event:
            found -= 1  # Of a repeated stat, the last counts.
        self.own_events[slot, found] = event
        self.own_values[slot, found] = value
        self.own_counts[slot] = found + 1
