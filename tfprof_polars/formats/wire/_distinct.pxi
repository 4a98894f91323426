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


cdef struct Slot:
    uint32_t hash
    int32_t number  # -1 while it is free.


@cython.final
cdef class Distinct:
    """Numbers byte strings in the order of their first appearance."""

    cdef string joined
    cdef vector[size_t] bounds
    cdef vector[Slot] slots  # An open-addressed table, at most a quarter full.

    def __init__(self):
        self.bounds.push_back(0)
        self.slots.assign(FIRST_SLOTS, Slot(0, -1))

    cdef inline size_t count(self) noexcept nogil:
        return self.bounds.size() - 1

    cdef inline Cursor text(self, size_t number) noexcept nogil:
        return <Cursor>self.joined.data() + self.bounds[number]

    cdef inline size_t size(self, size_t number) noexcept nogil:
        return self.bounds[number + 1] - self.bounds[number]

    cdef list as_list(self):
        return [self.text(number)[:self.size(number)] for number in range(self.count())]

    cdef inline int32_t number(self, Cursor text, size_t size) except -1 nogil:
        cdef uint32_t mixed = hash_bytes(text, size)
        cdef size_t mask = self.slots.size() - 1, place = mixed & mask
        cdef Slot slot = self.slots[place]
        while slot.number >= 0:
            if slot.hash == mixed and self.size(slot.number) == size and not memcmp(self.text(slot.number), text, size):
                return slot.number
            place = place + 1 & mask
            slot = self.slots[place]
        self.slots[place] = Slot(mixed, self.count())
        self.joined.append(<const char*>text, size)
        self.bounds.push_back(self.joined.size())
        if 4 * self.count() > self.slots.size():
            self.grow()
        return self.count() - 1

    cdef int grow(self) except -1 nogil:
        cdef vector[Slot] old
        cdef size_t mask = 2 * self.slots.size() - 1, place
        old.swap(self.slots)
        self.slots.assign(mask + 1, Slot(0, -1))
        for slot in old:
            if slot.number >= 0:
                place = slot.hash & mask
                while self.slots[place].number >= 0:
                    place = place + 1 & mask
                self.slots[place] = slot
        return 0
