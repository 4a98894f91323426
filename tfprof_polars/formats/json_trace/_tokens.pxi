# JSON's strings, numbers and nested values. Each reader returns where its token ends, or NULL after noting a fault.

cdef enum:
    NO_FAULT, BROKEN, CUT, DEEP, LONG

cdef struct Input:
    Cursor end
    int fault
    Cursor fault_at

cdef struct Text:
    Cursor start
    size_t size

cdef struct Time:
    int64_t microseconds
    int32_t picoseconds

cdef uint64_t ONES = 0x0101010101010101ULL
cdef int64_t MOST_MICROSECONDS = 1000000000000000000LL


cdef inline uint64_t raw_word(Cursor at) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, at, 8)
    return word


cdef inline Cursor fail(Input* source, Cursor at) noexcept nogil:
    source.fault = CUT if at >= source.end else BROKEN
    source.fault_at = at
    return NULL


cdef inline bint is_digit(Cursor at, Cursor end) noexcept nogil:
    return at < end and c'0' <= at[0] <= c'9'


cdef inline bint is_next(Cursor at, Cursor end, char wanted) noexcept nogil:
    return at < end and at[0] == wanted


cdef inline bint equals(Text text, const char* wanted) noexcept nogil:
    return text.size == strlen(wanted) and not memcmp(text.start, wanted, strlen(wanted))


cdef inline Text text_of(string& held) noexcept nogil:
    return Text(<Cursor>held.data(), held.size())


cdef inline Cursor skip_space(Cursor at, Cursor end) noexcept nogil:
    while at < end and at[0] <= c' ' and (at[0] == c' ' or at[0] == c'\n' or at[0] == c'\r' or at[0] == c'\t'):
        at += 1
    return at


cdef inline Cursor expect(Input* source, Cursor at, char wanted) noexcept nogil:
    """Passes a mark of punctuation and the space around it."""
    at = skip_space(at, source.end)
    return skip_space(at + 1, source.end) if is_next(at, source.end, wanted) else fail(source, at)


cdef inline Cursor skip_plain(Cursor at, Cursor end) noexcept nogil:
    """Up to a quote or a backslash, eight bytes at a time."""
    cdef uint64_t quotes, slashes
    while end - at >= 8:
        quotes, slashes = raw_word(at) ^ ONES * 0x22, raw_word(at) ^ ONES * 0x5C
        if ((quotes - ONES) & ~quotes | (slashes - ONES) & ~slashes) & ONES << 7:
            break
        at += 8
    while at < end and at[0] != c'"' and at[0] != c'\\':
        at += 1
    return at


cdef int read_hex(Cursor at, Cursor end) noexcept nogil:
    """Four digits; -1 if they are not there."""
    cdef int code = 0, place
    if end - at < 4:
        return -1
    for place in range(4):
        if is_digit(at + place, end):
            code = code * 16 + at[place] - 48
        elif c'a' <= at[place] | 32 <= c'f':
            code = code * 16 + (at[place] | 32) - 87
        else:
            return -1
    return code


cdef int append_code_point(string& text, int code) except -1 nogil:
    cdef int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    text.push_back(<char>(0xFF80 >> following | code >> 6 * following if following else code))
    while following:
        following -= 1
        text.push_back(<char>(0x80 | code >> 6 * following & 0x3F))
    return 0


cdef const char* ESCAPES = b'"\\/bfnrt'
cdef const char* ESCAPED = b'"\\/\b\f\n\r\t'


cdef Cursor read_escape(Input* source, Cursor at, string& text) except? NULL nogil:
    """`at` follows the backslash. Half a surrogate pair becomes the replacement character."""
    cdef int code, low
    cdef const char* found
    if not is_next(at, source.end, c'u'):
        found = <const char*>memchr(ESCAPES, at[0], 8) if at < source.end else NULL
        if found == NULL:
            return fail(source, at)
        text.push_back(ESCAPED[found - ESCAPES])
        return at + 1
    code = read_hex(at + 1, source.end)
    if code < 0:
        return fail(source, source.end if source.end - at < 5 else at)
    at += 5
    if 0xD800 <= code < 0xDC00 and is_next(at, source.end, c'\\') and is_next(at + 1, source.end, c'u'):
        low = read_hex(at + 2, source.end)
        if 0xDC00 <= low < 0xE000:
            code, at = 0x10000 + (code - 0xD800 << 10) + low - 0xDC00, at + 6
    append_code_point(text, 0xFFFD if 0xD800 <= code < 0xE000 else code)
    return at


cdef inline Cursor read_string(Input* source, Cursor at, Text* text, string& room) except? NULL nogil:
    """The text lies in the input or, if it has escapes, in `room`."""
    if not is_next(at, source.end, c'"'):
        return fail(source, at)
    cdef Cursor start = at + 1
    at = skip_plain(start, source.end)
    if is_next(at, source.end, c'"'):
        text[0] = Text(start, at - start)
        return at + 1
    room.clear()
    while at < source.end:
        room.append(<const char*>start, at - start)
        if at[0] == c'"':
            text[0] = text_of(room)
            return at + 1
        start = read_escape(source, at + 1, room)
        if start == NULL:
            return NULL
        at = skip_plain(start, source.end)
    return fail(source, at)


cdef inline Cursor skip_digits(Cursor at, Cursor end) noexcept nogil:
    while is_digit(at, end):
        at += 1
    return at


cdef inline Cursor skip_number(Cursor at, Cursor end) noexcept nogil:
    """The end of the longest number that starts here, which is `at` if none does."""
    cdef Cursor digits = at + is_next(at, end, c'-')
    if not is_digit(digits, end):
        return at
    at = digits + 1 if digits[0] == c'0' else skip_digits(digits, end)
    if is_next(at, end, c'.') and is_digit(at + 1, end):
        at = skip_digits(at + 1, end)
    if at < end and at[0] | 32 == c'e':
        digits = at + 1 + (is_next(at + 1, end, c'-') or is_next(at + 1, end, c'+'))
        if is_digit(digits, end):
            at = skip_digits(digits, end)
    return at


cdef inline bint is_number(Text text) noexcept nogil:
    return text.size and skip_number(text.start, text.start + text.size) == text.start + text.size


cdef inline bint has_point(Text number) noexcept nogil:
    return memchr(number.start, c'.', number.size) != NULL


cdef Cursor skip_word(Input* source, Cursor at) noexcept nogil:
    """JSON's three words, and the three that Python writes for floats that are not finite."""
    cdef const char* words[6]
    cdef size_t size, left = source.end - at
    cdef int index
    words[:] = [b"true", b"false", b"null", b"NaN", b"Infinity", b"-Infinity"]
    for index in range(6):
        size = min(strlen(words[index]), left)
        if not memcmp(at, words[index], size):
            return at + size if size == strlen(words[index]) else fail(source, source.end)
    return fail(source, at)


cdef inline Cursor skip_scalar(Input* source, Cursor at) noexcept nogil:
    cdef Cursor end = skip_number(at, source.end), rest = end
    if end == at:
        return skip_word(source, at)
    # More input could lengthen the number, also after a dangling `.`, `e` or `e-`.
    if rest < source.end and (rest[0] == c'.' or rest[0] | 32 == c'e'):
        rest += 1 + (is_next(rest + 1, source.end, c'-') or is_next(rest + 1, source.end, c'+'))
    return end if rest < source.end else fail(source, rest)


cdef inline bint to_integer(Text number, int64_t* value) noexcept nogil:
    """Whether a number is an integer that fits in 64 bits, with or without a sign."""
    cdef bint is_negative = number.start[0] == c'-'
    cdef uint64_t magnitude = 0, digit
    cdef size_t place
    for place in range(is_negative, number.size):
        digit = <uint64_t>number.start[place] - 48
        if digit > 9 or (place >= 19 and magnitude > (UINT64_MAX - digit) // 10):
            return False
        magnitude = magnitude * 10 + digit
    value[0] = <int64_t>(0 - magnitude if is_negative else magnitude)
    return not is_negative or magnitude <= <uint64_t>1 << 63


cdef inline Time to_time(Text number) noexcept nogil:
    """A whole number of microseconds or nanoseconds, as PyTorch writes them, takes one pass."""
    cdef int64_t whole = 0, nanoseconds = 0
    cdef bint has_three_decimals = number.size > 4 and number.start[number.size - 4] == c'.'
    cdef Text digits = Text(number.start, number.size - 4 * has_three_decimals)
    if digits.size > 18 or number.start[0] == c'-' or not to_integer(digits, &whole):
        return to_any_time(number)
    if has_three_decimals and not to_integer(Text(digits.start + digits.size + 1, 3), &nanoseconds):
        return to_any_time(number)
    return Time(whole, nanoseconds * 1000)


cdef Time to_any_time(Text number) noexcept nogil:
    """Microseconds, from their digits, rounded half up to a picosecond."""
    cdef Cursor end = number.start + number.size, first = number.start + (number.start[0] == c'-')
    cdef Cursor point = skip_digits(first, end), at
    cdef Cursor last = skip_digits(point + 1, end) if is_next(point, end, c'.') else point
    cdef int64_t exponent = 0, place, fraction = 0
    cdef uint64_t whole = 0, most = MOST_MICROSECONDS
    if last < end:
        at = last + 1 + (not is_digit(last + 1, end))
        while at < end:
            exponent, at = min(exponent * 10 + at[0] - 48, 1000000000), at + 1
        exponent *= -1 if last[1] == c'-' else 1
    place, at = point - first + exponent, first  # How many digits stand before the decimal point.
    while at < last and place > -7:
        if at != point:
            if place > 0:
                whole = min(whole * 10 + at[0] - 48, most)
            else:
                fraction = fraction * 10 + at[0] - 48
            place -= 1
        at += 1
    for _ in range(min(place, 19)):
        whole = min(whole * 10, most)
    for _ in range(min(place, 0) + 7):
        fraction *= 10
    fraction = (fraction + 5) // 10
    whole += fraction // 1000000
    fraction = 0 if whole >= most else fraction % 1000000
    whole = min(whole, most)
    return Time(-<int64_t>whole, -fraction) if first > number.start else Time(whole, fraction)


cdef int append_quoted(string& json, Text text) except -1 nogil:
    cdef const char* found
    cdef const char* digits = b"0123456789abcdef"
    cdef size_t place
    cdef uint8_t byte
    json.push_back(c'"')
    for place in range(text.size):
        byte = text.start[place]
        if byte >= c' ' and byte != c'"' and byte != c'\\':
            json.push_back(byte)
            continue
        found = <const char*>memchr(ESCAPED, byte, 8)
        json.push_back(c'\\')
        if found != NULL:
            json.push_back(ESCAPES[found - ESCAPED])
        else:
            json.append(b"u00", 3)
            json.push_back(digits[byte >> 4])
            json.push_back(digits[byte & 15])
    json.push_back(c'"')
    return 0


cdef Cursor copy_value(Input* source, Cursor at, int levels, string& json, string& room) except? NULL nogil:
    """Appends any value to `json`, without white space and with the fewest escapes. It may nest `levels` deep."""
    cdef Cursor start = at
    cdef Text text
    cdef char closer
    if is_next(at, source.end, c'"'):
        at = read_string(source, at, &text, room)
        if at != NULL:
            append_quoted(json, text)
        return at
    if not is_next(at, source.end, c'[') and not is_next(at, source.end, c'{'):
        at = skip_scalar(source, at)
        if at != NULL:
            json.append(<const char*>start, at - start)
        return at
    if levels <= 0:
        source.fault, source.fault_at = DEEP, at
        return NULL
    closer = c']' if at[0] == c'[' else c'}'
    json.push_back(at[0])
    start = at = skip_space(at + 1, source.end)
    while not is_next(at, source.end, closer):
        if at != start:
            at = expect(source, at, c',')
            json.push_back(c',')
        if at != NULL and closer == c'}':
            at = read_string(source, at, &text, room)
            if at != NULL:
                append_quoted(json, text)
                json.push_back(c':')
                at = expect(source, at, c':')
        if at != NULL:
            at = copy_value(source, at, levels - 1, json, room)
        if at == NULL:
            return NULL
        at = skip_space(at, source.end)
    json.push_back(closer)
    return at + 1
