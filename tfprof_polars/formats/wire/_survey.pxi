# Finds an XSpace's planes, lines and events by the heads of its fields, so that a file can be read a part at a time.

cdef enum:
    ROOT = 0
    LINE = 2
    LONGEST_HEAD = 20
    NOTABLE_GAP = 1 << 12

cdef uint64_t[3] INNER_TAGS = [1 << 3 | SIZED, 3 << 3 | SIZED, LINE_EVENT]

cdef struct Range:
    int64_t message
    int64_t start
    int64_t end
    int64_t fields


cdef inline int add_field(vector[Range]& ranges, bint is_apart, int64_t message, int64_t start, int64_t end) except -1 nogil:
    """Extend the last range over a field, if that range is of the same message and near it."""
    if is_apart or ranges.empty() or ranges.back().message != message or start - ranges.back().end > NOTABLE_GAP:
        ranges.push_back(Range(message, start, end, 0))
    cdef Range* last = &ranges.back()
    last.end = end
    last.fields += 1
    return 0


cdef object as_rows(vector[Range]& ranges):
    cdef int64_t[:, ::1] rows = np.empty((ranges.size(), 4), np.int64)
    if ranges.size():
        memcpy(&rows[0, 0], ranges.data(), ranges.size() * sizeof(Range))
    return rows.base


@cython.final
cdef class Surveyor:
    cdef readonly int64_t at
    cdef int64_t since, until, most_events, most_bytes, open_groups, group_start
    cdef int depth
    cdef int64_t[3] ends, counts
    cdef vector[vector[Range]] others
    cdef vector[Range] pieces
    cdef vector[int32_t] line_planes

    def __init__(self, int64_t size, int64_t since, int64_t until, int64_t most_events, int64_t most_bytes):
        self.since, self.until = since, until
        self.ends[ROOT], self.counts[ROOT], self.most_events, self.most_bytes = size, 1, most_events, most_bytes
        self.others.resize(3)

    def read(self, const uint8_t[::1] window):
        cdef int64_t first = self.at, last = first + window.shape[0], end
        cdef int64_t stop = last if last == self.ends[ROOT] else last - LONGEST_HEAD
        cdef Cursor head, body
        cdef Field field
        with nogil:
            while self.at < stop:
                head, end = &window[self.at - first], self.ends[self.depth]
                body = read_head(head, head + min(end, last) - self.at, &field)
                if body == NULL:
                    self.fail_here()
                self.take(&field, self.at + (body - head))
                if self.depth == LINE and field.tag == LINE_EVENT and not self.open_groups and self.at < stop:
                    self.take_events(&window[self.at - first], min(end, stop) - self.at)
                while self.at == self.ends[self.depth]:
                    if self.open_groups:
                        self.fail_here()
                    if self.depth == ROOT:
                        break
                    self.depth -= 1
        return self.counts[1], self.counts[LINE]

    def found(self):
        return [as_rows(ranges) for ranges in self.others], as_rows(self.pieces), np.array(self.line_planes, np.int32)

    cdef inline int take(self, Field* field, int64_t body) except -1 nogil:
        cdef uint64_t length = field.value if field.tag & 7 == SIZED else 0
        cdef int64_t start = self.at, message = self.counts[self.depth] - 1
        if length > <uint64_t>(self.ends[self.depth] - body):
            self.fail_here()
        if self.open_groups or field.tag != INNER_TAGS[self.depth]:
            self.pass_groups(field.tag)
            add_field(self.others[self.depth], False, message, start, body + length)
        elif self.depth == LINE:
            add_field(self.pieces, self.is_piece_full(), message, start, body + length)
        else:
            self.depth += 1
            self.counts[self.depth] += 1
            self.ends[self.depth], length = body + length, 0
            if self.depth == LINE:
                self.line_planes.push_back(message)
                if not self.since <= start < self.until:
                    length = self.ends[LINE] - body
        self.at = body + length
        return 0

    cdef void take_events(self, Cursor start, int64_t room) noexcept nogil:
        """Extend the last piece over the events that follow it and lie wholly in `room`. Most bytes pass here."""
        cdef Range* piece = &self.pieces.back()
        cdef Cursor at = start, end = start + min(room, piece.start + self.most_bytes - self.at), after
        cdef int64_t fields = piece.fields
        cdef Field field
        while at < end and at[0] == LINE_EVENT and fields < self.most_events:
            after = read_common_field(at, end, &field)
            if after == NULL:
                break
            at, fields = after, fields + 1
        self.at += at - start
        piece.end, piece.fields = self.at, fields

    cdef inline bint is_piece_full(self) noexcept nogil:
        if self.pieces.empty():
            return False
        return self.pieces.back().fields == self.most_events or self.at - self.pieces.back().start >= self.most_bytes

    cdef int pass_groups(self, uint64_t tag) except -1 nogil:
        if not self.open_groups:
            self.group_start = self.at
            if tag < 8 or tag & 7 == GROUP_END:
                self.fail_here()
        self.open_groups += (tag & 7 == GROUP_START) - (tag & 7 == GROUP_END)
        return 0

    cdef int fail_here(self) except -1 nogil:
        return fail(self.group_start if self.open_groups else self.at)
