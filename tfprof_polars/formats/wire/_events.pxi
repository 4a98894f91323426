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
    cdef vector[Layout] layouts
    cdef vector[int32_t] newest_layouts  # By slot.
    cdef int64_t misses  # Since the layouts were last forgotten.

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
        self.forget_layouts()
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
        cdef int32_t event = first, kind = 0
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
                    kind = self.read_event(at - field.value, at, group, kind, event, &offsets[event], &durations[event])
                    kinds[event] = kind
                    event += 1
            if event < kinds.shape[0]:  # The file has changed since its survey.
                fail(at - base)
        events, values = self.own_events.base, self.own_values.base
        counts = [self.own[slot].count for slot in range(self.own.size())]
        return {place: (events[place, :count], values[place, :count]) for place, count in enumerate(counts) if count}

    def kind_count(self):
        return self.kinds.count()

    def renumber(self, int32_t[::1] kinds):
        cdef int64_t event
        with nogil:
            for event in range(kinds.shape[0]):
                kinds[event] = self.merged_numbers[kinds[event]]

    def non_ascii_texts(self):
        return self.unusual_texts.as_list()

    cdef inline int32_t read_event(self, Cursor at, Cursor end, uint64_t group, int32_t previous_kind, int32_t event,
                                   int64_t* offset, int64_t* duration) except -1 nogil:
        """Return its kind."""
        if not LEAST_LAID_OUT <= end - at < 8 * LAYOUT_WORDS or self.data_end - end < 16:
            return self.parse_event(at, end, group, event, offset, duration)
        cdef int32_t* newest = &self.newest_layouts[layout_slot(previous_kind, at, end - at)]
        cdef int32_t place = newest[0], tries = 0, kind
        cdef const Layout* layout
        cdef Number number
        while place >= 0 and tries < LAYOUTS_TRIED:
            layout = &self.layouts[place]
            if fits(layout, at, end - at, group):
                offset[0] = duration[0] = 0
                for place in range(layout.number_count):
                    number = layout.numbers[place]
                    if number.slot >= 0:
                        self.keep_number(number.slot, event, number.tag, number_at(at, number))
                    else:
                        (offset if number.slot == OF_OFFSET else duration)[0] = number_at(at, number)
                return layout.kind
            place, tries = layout.older, tries + 1
        kind = self.parse_event(at, end, group, event, offset, duration)
        if self.layouts.size() < MOST_LAYOUTS:
            self.learn_layout(at, end, group, kind, newest)
        self.misses += 1
        if self.misses == MOST_MISSES:
            self.forget_layouts()
        return kind

    cdef int forget_layouts(self) except -1 nogil:
        self.layouts.clear()
        self.newest_layouts.assign(LAYOUT_SLOTS, -1)
        self.misses = 0
        return 0

    cdef int learn_layout(self, Cursor start, Cursor end, uint64_t group, int32_t kind, int32_t* newest) except -1 nogil:
        """Of an event that was parsed, unless it has an unusual field."""
        cdef Layout layout
        cdef uint8_t[8 * LAYOUT_WORDS] mask
        cdef Cursor at = start, head, value
        cdef Field field
        cdef Stat stat
        cdef int slot, word
        layout.older, layout.kind, layout.size, layout.group, layout.number_count = newest[0], kind, end - start, group, 0
        memset(mask, 0, sizeof(mask))
        memset(mask, 0xFF, end - start)
        while at < end:
            head = at
            at = read_common_field(at, end, &field)
            if at == NULL or field.tag == EVENT_OCCURRENCES or layout.number_count == LAYOUT_NUMBERS:
                return 0
            if field.tag == EVENT_OFFSET or field.tag == EVENT_DURATION:
                slot, value, stat.tag = OF_OFFSET if field.tag == EVENT_OFFSET else OF_DURATION, head + 1, STAT_INT
            elif field.tag == EVENT_STAT:
                head = at - field.value
                read_stat(self.base, self.data_end, head, at, &stat)
                slot = self.role_of(stat.key)
                if slot == SHARED:
                    continue
                if read_common_stat(self.data_end, head, at, &stat):
                    value = head + 3 + (head[1] >> 7)
                else:
                    read_any_stat(self.base, head, at, &stat)
                    if stat.end != at or stat.tag not in (STAT_DOUBLE, STAT_TEXT):
                        return 0
                    value = at - (8 if stat.tag == STAT_DOUBLE else stat.value)
                    if stat.tag == STAT_TEXT and not is_ascii(value, at):
                        return 0
            else:
                continue
            # The highest bits keep a varint's length, and keep text ASCII.
            memset(&mask[value - start], 0 if stat.tag == STAT_DOUBLE else 0x80, at - value)
            if slot != IGNORED and stat.tag != STAT_TEXT:
                layout.numbers[layout.number_count] = Number(slot, stat.tag, at - start, 0 if stat.tag == STAT_DOUBLE else at - value)
                layout.number_count += 1
        for word in range((layout.size + 7) >> 3):
            layout.words[word] = Word(raw_word(&mask[8 * word]), raw_word(&mask[8 * word]) & raw_word(start + 8 * word))
        newest[0] = self.layouts.size()
        self.layouts.push_back(layout)
        return 0

    cdef int32_t parse_event(self, Cursor at, Cursor end, uint64_t group, int32_t event,
                             int64_t* offset, int64_t* duration) except -1 nogil:
        cdef Cursor base = self.base, data_end = self.data_end, field_start
        cdef Field field, placement = Field(0, 0)
        cdef Stat stat
        cdef uint64_t metadata_id = 0
        cdef int role
        if self.key.size() < <size_t>(KEY_HEAD + (end - at) + SHORT_COPY):
            self.key.resize(KEY_HEAD + (end - at) + SHORT_COPY)
        cdef uint8_t* key = self.key.data()
        cdef uint8_t* key_end = key + KEY_HEAD
        duration[0] = 0
        while at < end:
            field_start = at
            at = read_field(base, at, end, &field)
            if field.tag == EVENT_STAT:
                read_stat(base, data_end, at - field.value, at, &stat)
                if stat.tag == STAT_TEXT and not is_ascii(stat.end - stat.value, stat.end):
                    self.unusual_texts.number(stat.end - stat.value, stat.value)
                role = self.role_of(stat.key)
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

    cdef inline int role_of(self, uint64_t stat_id) noexcept nogil:
        if stat_id < DIRECT_IDS:
            return self.direct_roles[stat_id]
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

    def merge(self, EventScanner scanner, size_t count):
        cdef size_t own
        with nogil:
            for own in range(scanner.merged_numbers.size(), count):
                scanner.merged_numbers.push_back(self.kinds.number(scanner.kinds.text(own), scanner.kinds.size(own)))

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
