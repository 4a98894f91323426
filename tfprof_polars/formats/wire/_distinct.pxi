# Gives equal byte strings equal numbers.

cdef enum:
    FIRST_SLOTS = 256


cdef inline uint64_t mix(uint64_t mixed, uint64_t word) noexcept nogil:
    mixed = (mixed ^ word) * 0x9E3779B97F4A7C15ULL
    return mixed ^ mixed >> 32


cdef inline uint64_t hash_bytes(Cursor text, size_t size) noexcept nogil:
    cdef uint64_t mixed = size, word = 0
    cdef size_t at
    if size < 8:
        for at in range(size):
            word = word << 8 | text[at]
    else:
        for at in range((size - 1) // 8):
            mixed = mix(mixed, raw_word(text + 8 * at))
        word = raw_word(text + size - 8)
    return mix(mix(mixed, word), 0)


@cython.final
cdef class Distinct:
    """Numbers byte strings in the order of their first appearance."""

    cdef vector[string] texts
    cdef vector[uint64_t] hashes
    cdef vector[int32_t] slots  # An open-addressed table of numbers, at most a quarter full.

    def __init__(self):
        self.slots.assign(FIRST_SLOTS, -1)

    cdef inline int32_t number(self, Cursor text, size_t size) except -1 nogil:
        cdef uint64_t mixed = hash_bytes(text, size), mask = self.slots.size() - 1
        cdef uint64_t slot = mixed & mask
        cdef int32_t found = self.slots[slot]
        while found >= 0:
            if self.texts[found].size() == size and not memcmp(self.texts[found].data(), text, size):
                return found
            slot = slot + 1 & mask
            found = self.slots[slot]
        return self.add(text, size, mixed)

    cdef int32_t add(self, Cursor text, size_t size, uint64_t mixed) except -1 nogil:
        cdef size_t number, slot, unplaced = self.texts.size()
        self.texts.push_back(string(<const char*>text, size))
        self.hashes.push_back(mixed)
        if 4 * self.texts.size() > self.slots.size():
            self.slots.assign(2 * self.slots.size(), -1)
            unplaced = 0
        for number in range(unplaced, self.texts.size()):
            slot = self.hashes[number] & self.slots.size() - 1
            while self.slots[slot] >= 0:
                slot = slot + 1 & self.slots.size() - 1
            self.slots[slot] = number
        return self.texts.size() - 1
