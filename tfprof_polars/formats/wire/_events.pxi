# Reads XEvents into the columns that formats/projection.py describes.

cdef enum:
    IGNORED = -1
    SHARED = -2
    DIRECT_IDS = 1 << 14
    KEY_HEAD = 16  # A kind's key is its line group and metadata id, then its shared stats as they are in the file.
    SHORT_COPY = 16  # A copy of a fixed size needs no call.

cdef struct PlainKind:  # That of events without shared stats, which need no hashing.
    uint64_t group
    int32_t kind

cdef struct OwnStat:  # Its rows in the piece under way.
    int32_t* events
    int64_t* values
    int64_t count
    bint is_real


cdef inline bint is_ascii(Cursor at, Cursor end) noexcept nogil:
    cdef uint64_t bits = 0
    while end - at >= 8:
        bits |= raw_word(at)
        at += 8
    while at < end:
        bits |= at[0]
        at += 1
    return not bits & 0x8080808080808080ULL


@cython.final
cdef class EventScanner:
    cdef Cursor base, data_end
    cdef vector[int16_t] direct_roles
    cdef unordered_map[uint64_t, int16_t] other_roles
    cdef vector[OwnStat] own
    cdef int32_t[:, ::1] own_events
    cdef int64_t[:, ::1] own_values
    cdef Distinct kinds, unusual_texts
    cdef vector[PlainKind] plain_kinds  # By metadata id.
    cdef vector[uint8_t] key
    cdef vector[int32_t] merged_numbers

    def __init__(self, list is_real, int64_t most_events):
        shape = len(is_real), most_events + 16  # Rows a power of two apart would compete for the same cache lines.
        self.own_events, self.own_values = np.empty(shape, np.int32), np.empty(shape, np.int64)
        for slot in range(len(is_real)):
            self.own.push_back(OwnStat(&self.own_events[slot, 0], &self.own_values[slot, 0], 0, is_real[slot]))
        self.kinds, self.unusual_texts = Distinct(), Distinct()
        self.plain_kinds.assign(DIRECT_IDS, PlainKind(~0ULL, -1))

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

    def scan(self, const uint8_t[::1] piece, uint64_t group, int32_t first,
             int32_t[::1] kinds, int64_t[::1] offsets, int64_t[::1] durations):
        cdef Cursor base = &piece[0]
        cdef Cursor at = base, end = base + piece.shape[0]
        cdef Field field
        cdef int32_t event = first
        cdef size_t slot
        if kinds.shape[0] - first > self.own_events.shape[1]:
            raise IndexError("the piece has too many events")
        self.base, self.data_end = base, end
        for slot in range(self.own.size()):
            self.own[slot].count = 0
        with nogil:
            while at < end and event < kinds.shape[0]:
                at = read_field(base, at, end, &field)
                if field.tag == LINE_EVENT:
                    kinds[event] = self.read_event(at - field.value, at, group, event, &offsets[event], &durations[event])
                    event += 1
            if event < kinds.shape[0]:  # The file has changed since its survey.
                fail(at - base)
        events, values = self.own_events.base, self.own_values.base
        counts = [self.own[slot].count for slot in range(self.own.size())]
        return {place: (events[place, :count], values[place, :count]) for place, count in enumerate(counts) if count}

    def non_ascii_texts(self):
        return self.unusual_texts.as_list()

    cdef int32_t read_event(self, Cursor at, Cursor end, uint64_t group, int32_t event,
                            int64_t* offset, int64_t* duration) except -1 nogil:
        """Return its kind."""
        cdef Cursor base = self.base, data_end = self.data_end, field_start
        cdef Field field, placement = Field(0, 0)
        cdef Stat stat
        cdef uint64_t metadata_id = 0
        cdef int role
        if self.key.size() < <size_t>(KEY_HEAD + (end - at) + SHORT_COPY):
            self.key.resize(KEY_HEAD + (end - at) + SHORT_COPY)
        cdef uint8_t* key = self.key.data()
        cdef uint8_t* key_end = key + KEY_HEAD
        cdef const int16_t* direct_roles = self.direct_roles.data()
        duration[0] = 0
        while at < end:
            field_start = at
            at = read_field(base, at, end, &field)
            if field.tag == EVENT_STAT:
                read_stat(base, data_end, at - field.value, at, &stat)
                if stat.tag == STAT_TEXT and not is_ascii(stat.end - stat.value, stat.end):
                    self.unusual_texts.number(stat.end - stat.value, stat.value)
                role = direct_roles[stat.key] if stat.key < DIRECT_IDS else self.other_role(stat.key)
                if role >= 0:
                    self.keep_number(role, event, stat.tag, stat.value)
                elif role == SHARED:
                    if at - field_start <= SHORT_COPY <= data_end - field_start:
                        memcpy(key_end, field_start, SHORT_COPY)
                    else:
                        memcpy(key_end, field_start, at - field_start)
                    key_end += at - field_start
            elif field.tag == EVENT_METADATA_ID:
                metadata_id = field.value
            elif field.tag == EVENT_DURATION:
                duration[0] = field.value
            elif field.tag == EVENT_OFFSET or field.tag == EVENT_OCCURRENCES:
                placement = field
        offset[0] = placement.value if placement.tag == EVENT_OFFSET else 0
        if placement.tag == EVENT_OCCURRENCES:
            self.keep_number(self.own.size() - 1, event, STAT_INT, placement.value)
        cdef bint is_plain = key_end == key + KEY_HEAD and metadata_id < DIRECT_IDS
        if is_plain and self.plain_kinds[metadata_id].group == group:
            return self.plain_kinds[metadata_id].kind
        memcpy(key, &group, 8)
        memcpy(key + 8, &metadata_id, 8)
        cdef int32_t kind = self.kinds.number(key, key_end - key)
        if is_plain:
            self.plain_kinds[metadata_id] = PlainKind(group, kind)
        return kind

    cdef int other_role(self, uint64_t stat_id) noexcept nogil:
        return self.other_roles[stat_id] if self.other_roles.count(stat_id) else IGNORED

    cdef inline void keep_number(self, int slot, int32_t event, uint64_t tag, int64_t value) noexcept nogil:
        cdef OwnStat* own = &self.own[slot]
        cdef double real
        if tag == STAT_INT or tag == STAT_UINT:
            if own.is_real:
                real = value
                memcpy(&value, &real, sizeof(real))
        elif tag != STAT_DOUBLE or not own.is_real:
            return
        own.count += not own.count or own.events[own.count - 1] != event  # Of a repeated stat, the last counts.
        own.events[own.count - 1], own.values[own.count - 1] = event, value


@cython.final
cdef class KindMerger:
    cdef Distinct kinds

    def __init__(self):
        self.kinds = Distinct()

    def renumber(self, EventScanner scanner, int32_t[::1] kinds):
        cdef vector[int32_t]* numbers = &scanner.merged_numbers
        cdef size_t own
        cdef int64_t event
        with nogil:
            for event in range(kinds.shape[0]):
                while <size_t>kinds[event] >= numbers.size():
                    own = numbers.size()
                    numbers.push_back(self.kinds.number(scanner.kinds.text(own), scanner.kinds.size(own)))
                kinds[event] = numbers[0][kinds[event]]

    def columns(self):
        cdef size_t kind, count = self.kinds.count()
        cdef int64_t[:, ::1] heads = np.empty((count, 2), np.int64)
        cdef int64_t[::1] bounds = np.zeros(count + 1, np.int64)
        cdef string stats
        for kind in range(count):
            memcpy(&heads[kind, 0], self.kinds.text(kind), KEY_HEAD)
            stats.append(<const char*>self.kinds.text(kind) + KEY_HEAD, self.kinds.size(kind) - KEY_HEAD)
            bounds[kind + 1] = stats.size()
        return *heads.base.T.copy(), np.frombuffer(stats, np.uint8), bounds.base
