# A trace repeats itself. So the text of each form's first event is kept as a *pattern*, with a hole for each number
# that may vary. The forms that came before suggest the next one, and comparing with its pattern spares the parsing.

cdef enum:
    START_HOLE, DURATION_HOLE, INT_HOLE, REAL_HOLE, QUOTED_REAL_HOLE, UNUSED_HOLE, NO_HOLE

cdef enum:
    HISTORY_BITS = 18
    BITS_PER_FORM = 8  # So the last eight forms decide the guess.

cdef struct Piece:
    size_t start  # In `Patterns.text`. The hole follows the text.
    uint32_t size
    int hole

cdef struct Hole:
    Text number
    int kind


@cython.final
cdef class Patterns:
    cdef string text
    cdef vector[Piece] pieces
    cdef vector[int64_t] first_piece  # For each form; -1 if it has no pattern.
    cdef vector[int32_t] after_history, after_form
    cdef uint64_t history
    cdef int32_t last

    def __init__(self):
        self.after_history.assign(1 << HISTORY_BITS, -1)
        self.last = -1

    cdef int add(self, Cursor start, Cursor end, vector[Hole]& holes) except -1 nogil:
        """For the next form. A number that was written with escapes lies elsewhere, and then there is no pattern."""
        cdef size_t index
        self.after_form.push_back(-1)
        for index in range(holes.size()):
            if not <size_t>start <= <size_t>holes[index].number.start < <size_t>end:
                self.first_piece.push_back(-1)
                return 0
        self.first_piece.push_back(self.pieces.size())
        for index in range(holes.size()):
            self.add_piece(start, holes[index].number.start, holes[index].kind)
            start = holes[index].number.start + holes[index].number.size
        return self.add_piece(start, end, NO_HOLE)

    cdef int add_piece(self, Cursor start, Cursor end, int hole) except -1 nogil:
        self.pieces.push_back(Piece(self.text.size(), end - start, hole))
        self.text.append(<const char*>start, end - start)
        return 0

    cdef inline size_t history_slot(self) noexcept nogil:
        return self.history * 0x9E3779B97F4A7C15ULL >> 64 - HISTORY_BITS

    cdef inline int32_t guess(self, int attempt) noexcept nogil:
        """What followed the same history or, on the second attempt, the same form; -1 if nothing has."""
        if self.last < 0:
            return -1
        return self.after_form[self.last] if attempt else self.after_history[self.history_slot()]

    cdef inline void learn(self, int32_t form) noexcept nogil:
        if self.last >= 0:
            self.after_history[self.history_slot()] = self.after_form[self.last] = form
        self.history, self.last = self.history << BITS_PER_FORM ^ <uint64_t>form, form

    cdef inline Cursor match(self, int32_t form, Cursor at, Cursor end, vector[Hole]& holes) except? NULL nogil:
        """Where the event ends, if it has the form's text and a number in each hole."""
        if form < 0 or self.first_piece[form] < 0:
            return NULL
        cdef Piece* piece = &self.pieces[self.first_piece[form]]
        cdef Cursor number
        holes.clear()
        while end - at >= piece.size and not memcmp(at, self.text.data() + piece.start, piece.size):
            number = at + piece.size
            if piece.hole == NO_HOLE:
                return number
            at = skip_number(number, end)
            if at == number:
                break
            holes.push_back(Hole(Text(number, at - number), piece.hole))
            piece += 1
        return NULL
