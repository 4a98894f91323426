# Reads one field or one XStat at a time.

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

ctypedef const uint8_t* Cursor

cdef struct Field:
    uint64_t tag
    uint64_t value  # For a sized field its length; its bytes end where the field ends.

cdef struct Stat:
    uint64_t key
    uint64_t tag  # Of its value; 0 if it has none.
    uint64_t value
    Cursor end  # Of a sized value.


cdef inline uint64_t raw_word(Cursor at) noexcept nogil:
    """Eight bytes, in the machine's order."""
    cdef uint64_t word
    memcpy(&word, at, 8)
    return word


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


cdef inline Cursor read_head(Cursor at, Cursor end, Field* field) noexcept nogil:
    """All of a token but the bytes of a sized field."""
    cdef int wire_type
    at = read_varint(at, end, &field.tag)
    if at == NULL or field.tag >> 32:
        return NULL
    wire_type = field.tag & 7
    if wire_type == VARINT or wire_type == SIZED:
        return read_varint(at, end, &field.value)
    field.value = 0
    if wire_type == FIXED64 and end - at >= 8:
        field.value = read_word(at)
        return at + 8
    if wire_type == FIXED32 and end - at >= 4:
        return at + 4
    return at if wire_type == GROUP_START or wire_type == GROUP_END else NULL


cdef inline Cursor read_token(Cursor at, Cursor end, Field* field) noexcept nogil:
    at = read_head(at, end, field)
    if at == NULL or field.tag & 7 != SIZED:
        return at
    return at + field.value if field.value <= <uint64_t>(end - at) else NULL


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


cdef inline uint64_t read_word(Cursor at) noexcept nogil:
    """Eight bytes, the lowest first. Compilers make this one load."""
    return (
        <uint64_t>at[0] | <uint64_t>at[1] << 8 | <uint64_t>at[2] << 16 | <uint64_t>at[3] << 24
        | <uint64_t>at[4] << 32 | <uint64_t>at[5] << 40 | <uint64_t>at[6] << 48 | <uint64_t>at[7] << 56
    )


cdef inline bint read_whole_varint(Cursor at, uint64_t size, uint64_t* value) noexcept nogil:
    """Read `size` bytes as one varint, without a loop, if they are one. At least 8 bytes must be readable."""
    cdef uint64_t word = read_word(at), mask, rest = 0, high_bits = 0x8080808080808080ULL
    if size - 1 < 8:
        mask = ~0ULL >> 64 - 8 * size
        word &= mask
        if word & high_bits != high_bits & mask >> 8:
            return False
    elif size - 1 >= 10 or word & high_bits != high_bits or read_varint(at + 8, at + size, &rest) != at + size:
        return False
    word = word & 0x007F007F007F007FULL | (word & 0x7F007F007F007F00ULL) >> 1
    word = word & 0x00003FFF00003FFFULL | (word & 0x3FFF00003FFF0000ULL) >> 2
    value[0] = word & 0x0FFFFFFFULL | (word & 0x0FFFFFFF00000000ULL) >> 4 | rest << 56
    return True


cdef inline bint read_common_stat(Cursor data_end, Cursor at, Cursor end, Stat* stat) noexcept nogil:
    """Recorders write an id of one or two bytes, and then one integer or reference."""
    if data_end - at < 12 or end - at < 4 or at[0] != STAT_METADATA_ID:
        return False
    stat.key = at[1]
    if stat.key >= 128:
        at += 1
        if at[1] >= 128:
            return False
        stat.key = stat.key - 128 | at[1] << 7
    stat.tag, stat.end = at[2], end
    return stat.tag in (STAT_UINT, STAT_INT, STAT_REF) and read_whole_varint(at + 3, end - at - 3, &stat.value)


cdef int read_any_stat(Cursor base, Cursor at, Cursor end, Stat* stat) except -1 nogil:
    cdef Field field
    stat[0] = Stat(0, 0, 0, end)
    while at < end:
        at = read_field(base, at, end, &field)
        if field.tag == STAT_METADATA_ID:
            stat.key = field.value
        elif field.tag in (STAT_DOUBLE, STAT_UINT, STAT_INT, STAT_TEXT, STAT_BYTES, STAT_REF):
            stat.tag, stat.value, stat.end = field.tag, field.value, at
    return 0


cdef inline int read_stat(Cursor base, Cursor data_end, Cursor at, Cursor end, Stat* stat) except -1 nogil:
    cdef Stat other  # So that `stat` can stay in registers.
    if not read_common_stat(data_end, at, end, stat):
        read_any_stat(base, at, end, &other)
        stat[0] = other
    return 0
