# Most events differ from an earlier one only in their numbers. A layout says where those lie, and what the rest must be.

cdef enum:
    OF_OFFSET = -3  # Beside the slots of own stats: where a number goes.
    OF_DURATION = -4
    LEAST_LAID_OUT = 32  # Bytes. A shorter event is parsed as quickly.
    LAYOUT_WORDS = 32
    LAYOUT_NUMBERS = 16
    LAYOUT_SLOTS = 1 << 14
    MOST_LAYOUTS = 1 << 13  # So events that never repeat cost little more.
    MOST_MISSES = 1 << 15  # Layouts go out of use, as a line ends or its numbers grow longer. Then all are learnt anew.
    LAYOUTS_TRIED = 4

cdef struct Number:
    int16_t slot
    uint8_t tag
    uint8_t end
    uint8_t size  # Of its varint; 0 for a double.

cdef struct Word:
    uint64_t mask
    uint64_t bits

cdef struct Layout:
    int32_t older  # The one before it in its slot, or -1.
    int32_t kind
    int32_t size
    int32_t number_count
    uint64_t group
    Number[LAYOUT_NUMBERS] numbers
    Word[LAYOUT_WORDS] words


cdef inline size_t layout_slot(int32_t previous_kind, Cursor at, size_t size) noexcept nogil:
    """Steps repeat, so the event before tells much. The first bytes hold the metadata id."""
    return mix(<uint64_t>previous_kind << 32 | size << 16 | at[1], 0) & LAYOUT_SLOTS - 1


cdef inline bint fits(const Layout* layout, Cursor at, int32_t size, uint64_t group) noexcept nogil:
    cdef uint64_t differing = 0
    cdef int word
    if layout.size != size or layout.group != group:
        return False
    for word in range((size + 7) >> 3):
        differing |= raw_word(at + 8 * word) & layout.words[word].mask ^ layout.words[word].bits
    return not differing


cdef inline uint64_t number_at(Cursor event, Number number) noexcept nogil:
    cdef uint64_t value = 0
    if not number.size:
        return read_word(event + number.end - 8)
    read_whole_varint(event + number.end - number.size, number.size, &value)
    return value
