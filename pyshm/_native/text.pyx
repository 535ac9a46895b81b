"""Delimited text to numbers, each the very double that `float` gives.

Every loop here stops at a line end, and `Parser.parse` takes only text that ends in one, so none can overrun.
"""

import re

import numpy as np

cimport cython
from cpython.conversion cimport PyOS_string_to_double
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport NAN
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

from pyshm._native.cells cimport SplitColumn

ctypedef const unsigned char *Text

cdef struct Digits:
    Text first  # past any sign
    Text stop
    uint64_t digits
    Py_ssize_t count
    Py_ssize_t power  # of ten

cdef enum:
    EXACT_POWER = 22  # of ten, that a double holds
    EXACT_DIGITS = 15
    MAX_POWER = 64  # of ten, beyond which Python converts the number
    MAX_DIGITS = 19  # that 64 bits hold
    MAX_LENGTH = 63  # of a number

cdef double TENS[EXACT_POWER + 1]
cdef double SIGNS[2]
# 10 ** (i - MAX_POWER) is FRACTIONS[i] * 2 ** SHIFTS[i], rounded down, with the fraction's top bit set.
cdef uint64_t FRACTIONS[2 * MAX_POWER + 1]
cdef int SHIFTS[2 * MAX_POWER + 1]


cdef fill_tables():
    cdef object ten = 10, power
    SIGNS[:] = [1.0, -1.0]
    for power in range(EXACT_POWER + 1):
        TENS[power] = pow(ten, power)
    for power in range(2 * MAX_POWER + 1):
        scaled = (pow(ten, power) << 512) // pow(ten, MAX_POWER)
        excess = scaled.bit_length() - 64
        FRACTIONS[power], SHIFTS[power] = scaled >> excess, excess - 512


fill_tables()

cdef tuple MARKS = (".", ",", ".?", ",?")

# Up to the seconds of "...hh:mm:ss", "mm:ss.f" or "YYYYMMDDThhmmss".
cdef object MINUTE = re.compile(rb"[^:]*:(?:\d\d?:(?=\d)|(?=\d\d[.,]\d))|\W*\d{8}T\d{4}(?=\d\d)")


cdef inline bint is_digit(unsigned char letter) noexcept:
    return <unsigned>(letter - c'0') < 10


cdef inline bint ends_line(unsigned char letter) noexcept:
    return letter == c'\n' or letter == c'\r'


cdef inline Text add_digits(Text at, uint64_t *digits) noexcept:
    cdef uint64_t total = digits[0]
    while is_digit(at[0]):
        total = 10 * total + (<uint64_t>at[0] - c'0')
        at += 1
    digits[0] = total
    return at


cdef inline Text add_many_digits(Text at, Text end, uint64_t *digits) noexcept:
    """Four at a time, while the text is long enough to look that far."""
    cdef uint32_t four
    while end - at > 4:
        four = (at[0] | <uint32_t>at[1] << 8 | <uint32_t>at[2] << 16 | <uint32_t>at[3] << 24) - 0x30303030U
        if (four | four + 0x76767676U) & 0x80808080U:
            break
        four = (four * 10 + (four >> 8)) & 0x00FF00FFU
        digits[0] = 10000 * digits[0] + (<uint32_t>(four * (1 + (100 << 16))) >> 16)
        at += 4
    return add_digits(at, digits)


cdef inline uint64_t high_product(uint64_t a, uint64_t b) noexcept:
    """The upper half of a * b, in steps that 32-bit compilers have too."""
    cdef uint64_t low = 0xFFFFFFFFU
    cdef uint64_t middle = (a >> 32) * (b & low) + ((a & low) * (b & low) >> 32)
    return (a >> 32) * (b >> 32) + (middle >> 32) + ((a & low) * (b >> 32) + (middle & low) >> 32)


cdef bint scale(uint64_t digits, int power, double *value) noexcept:
    """digits * 10 ** power, unless it is too near halfway between two doubles for 64 bits to tell."""
    cdef double rough = <double><int64_t>(digits >> 11), factor
    cdef uint64_t bits, product
    memcpy(&bits, &rough, 8)
    cdef int zeros = 1023 + 52 - <int>(bits >> 52)
    if digits >> 53 == 0 and -EXACT_POWER <= power <= EXACT_POWER:
        value[0] = <double><int64_t>digits * TENS[power] if power > 0 else <double><int64_t>digits / TENS[-power]
        return True
    if digits >> 11 == 0:
        return False
    product = high_product(digits << zeros, FRACTIONS[power + MAX_POWER])
    cdef int spare = 1 - <int>(product >> 63)
    product <<= spare  # now short of the truth by less than 4
    if 0x400 - (product & 0x7FF) < 4:
        return False
    bits = <uint64_t>(1023 + 64 + 11 + SHIFTS[power + MAX_POWER] - zeros - spare) << 52
    memcpy(&factor, &bits, 8)
    value[0] = <double><int64_t>((product >> 11) + (product >> 10 & 1)) * factor
    return True


cdef double convert_slowly(Text first, Text stop) except? -1:
    cdef char copy[MAX_LENGTH + 1]
    cdef Py_ssize_t i
    for i in range(stop - first):
        copy[i] = c'.' if first[i] == c',' else first[i]
    copy[stop - first] = 0
    return PyOS_string_to_double(copy, NULL, NULL)


cdef bint convert_long(
    Text first, Text at, uint64_t digits, Py_ssize_t count, Py_ssize_t power, double *value
) except -1:
    """A number with many digits or a far exponent. False if it is too long to be one."""
    cdef Text lead = first
    while count > MAX_DIGITS and (lead[0] == c'0' or not is_digit(lead[0])):
        count -= lead[0] == c'0'
        lead += 1
    if count > MAX_DIGITS or not -MAX_POWER <= power <= MAX_POWER or not scale(digits, <int>power, value):
        if at - first > MAX_LENGTH:
            return False
        value[0] = convert_slowly(first, at)
    return True


cdef unsigned evidence(Text first, Text decimals, Text stop) noexcept:
    """What moves a mark's bit to its place in MARKS: it is decimal, or may group digits, or shows nothing."""
    if stop - decimals == 3 and 1 < decimals - first <= 4 and first[0] != c'0' and stop[0] | 0x20 != c'e':
        return 4
    return stop > decimals


# A number is read in two steps, since compilers do not inline one function that holds both.
cdef inline Digits read_digits(
    Text start, Text end, unsigned char point, unsigned char comma, unsigned *marks
) noexcept:
    """A number up to its exponent. Adds its decimal mark to `marks`."""
    cdef Text first = start + ((start[0] == c'-') | (start[0] == c'+')), mark
    cdef uint64_t digits = 0
    cdef Text at = add_digits(first, &digits)
    cdef Py_ssize_t count = at - first, power = 0
    cdef unsigned seen
    if at[0] == point or at[0] == comma:
        seen, mark = 1 if at[0] == point else 2, at + 1
        at = add_many_digits(mark, end, &digits)
        power = mark - at
        if seen & ~marks[0]:  # once a mark is known to be decimal, no doubt about it matters
            marks[0] |= seen * evidence(first, mark, at)
    return Digits(first, at, digits, count - power, power)


cdef inline Text to_double(Text start, Digits number, double *value) except NULL:
    """Gives the end of the number, or `start` if none is there."""
    cdef Text at = number.stop, mark
    cdef uint64_t exponent = 0
    cdef Py_ssize_t power = number.power, sign
    if number.count == 0:
        return start
    if at[0] | 0x20 == c'e':
        mark = at + 1 + ((at[1] == c'-') | (at[1] == c'+'))
        sign = 1 - 2 * (at[1] == c'-')
        at = add_digits(mark, &exponent)
        if not 0 < at - mark <= 4:
            return start
        power += sign * <Py_ssize_t>exponent
    if number.count <= EXACT_DIGITS and -EXACT_POWER <= power <= 0:
        value[0] = <double><int64_t>number.digits / TENS[-power]  # both are exact, so this rounds once
    elif not convert_long(number.first, at, number.digits, number.count, power, value):
        return start
    value[0] *= SIGNS[start[0] == c'-']
    return at


cdef set named_marks(unsigned bits):
    return {mark for bit, mark in enumerate(MARKS) if bits >> bit & 1}


def read_column(cells not None, str thousands not None):
    """Gives the plain numbers among the cells, NaN for the rest; their marks; and which others are filled."""
    values, others = np.full(len(cells), NAN), []
    cdef double[::1] out = values
    cdef unsigned char point = c'0' if thousands == "." else c'.', comma = c'0' if thousands == "," else c','
    cdef unsigned marks = 0, own
    cdef Py_ssize_t row, size = 0
    cdef Text at, end
    cdef double value = 0
    cdef SplitColumn split = cells if isinstance(cells, SplitColumn) else None
    for row in range(len(cells)):  # a cell's closing NUL stops a loop as a line end does
        if split is not None:
            at = split.span(row, &size)
        elif isinstance(cell := cells[row], str):
            at = <Text>PyUnicode_AsUTF8AndSize(cell, &size)
        else:
            others.append(row)
            continue
        end, own = at + size, marks
        if size and to_double(at, read_digits(at, end, point, comma, &own), &value) == end:
            out[row] = value
            marks |= own
        elif size:
            others.append(row)
    return values, named_marks(marks), others


@cython.final
cdef class Stamps:
    """A column of dates or times. Only its seconds are read here; the text around them changes once a minute."""

    cdef bytes before, after
    cdef bint has_seconds
    cdef unsigned char separator
    cdef readonly dict minutes  # the stamp, with no seconds, at each row where it changes

    def __cinit__(self, unsigned char separator):
        self.minutes, self.separator = {}, separator

    cdef Text read_as_before(self, Text at, Text end, double *seconds) noexcept:
        """Gives the end of the stamp, or NULL if it differs from the last in more than its seconds."""
        if self.before is None or len(self.before) >= end - at or memcmp(at, <Text>self.before, len(self.before)):
            return NULL
        at += len(self.before)
        seconds[0] = 0
        if self.has_seconds:
            at = self.read_seconds(at, seconds)
        if at == NULL or len(self.after) >= end - at or memcmp(at, <Text>self.after, len(self.after)):
            return NULL
        at += len(self.after)
        return at if at[0] == self.separator or ends_line(at[0]) or at[0] == c'\t' and self.separator == c' ' else NULL

    cdef Text read_seconds(self, Text start, double *seconds) noexcept:
        cdef uint64_t digits = 0
        cdef Text at = add_digits(start, &digits), mark = at
        cdef bint comma = at[0] == c',' and (self.separator != c',' or (<Text>self.before)[0] == c'"')
        if not 0 < at - start <= 2:
            return NULL
        if (comma or at[0] == c'.' or at[0] == c':') and is_digit(at[1]):
            mark = at + 1
            at = add_digits(mark, &digits)
        if at - mark > MAX_DIGITS - 3:
            return NULL
        seconds[0] = <double><int64_t>digits / TENS[at - mark]
        return at

    cdef int read_anew(self, Text first, Text stop, Py_ssize_t row, double *seconds) except -1:
        cdef bytes stamp = first[: stop - first]
        cdef Text at = NULL
        seconds[0] = 0
        minute = MINUTE.match(stamp)
        if minute:
            self.before = minute[0]
            at = self.read_seconds(first + len(self.before), seconds)
        self.has_seconds = at != NULL
        if self.has_seconds:
            self.after = stamp[at - first :]
            self.minutes[row] = self.before + b"00.0" + self.after
        else:
            self.before, self.after = stamp, b""
            self.minutes[row] = stamp
        return 0


@cython.final
cdef class Parser:
    """Reads the rows of one table.

    `kinds` has a letter for each column: "n" for numbers, "s" for stamps, "x" to skip it, and "-" to skip it
    and let rows end before it. A `separator` of " " stands for any run of spaces and tabs. A line that is not
    plain goes to `rewrite`, which gives a plain one in its place, or b"" to skip it. Both "." and "," are
    decimal marks, but for the one that is named as `thousands`.
    """

    cdef bytes kinds
    cdef unsigned char separator, point, comma  # "0" for a mark that is none, since it cannot follow digits
    cdef unsigned marks, line_marks  # a bit for each of MARKS
    cdef Py_ssize_t needed, used
    cdef object rewrite
    cdef readonly list stamps  # for each column, a Stamps or None

    def __cinit__(self, bytes kinds not None, str separator not None, str thousands not None, rewrite):
        if separator not in ("\t", ";", "|", ",", " ") or thousands not in ("", ".", ",") or kinds.strip(b"nsx-"):
            raise ValueError("unknown separator, thousands mark or kind of column")
        self.kinds, self.separator, self.rewrite = kinds, ord(separator), rewrite
        self.point, self.comma = [ord("0" if mark == thousands else mark) for mark in ".,"]
        self.needed, self.used = len(kinds.rstrip(b"-")), len(kinds.translate(None, b"x-"))
        self.stamps = [Stamps(self.separator) if kind == ord("s") else None for kind in kinds]

    def marks_seen(self):
        """In the lines that were plain, as `cells.marks_in` gives them."""
        return named_marks(self.marks)

    def parse(self, const unsigned char[::1] text not None, double[:, ::1] table not None, Py_ssize_t row):
        """Fill `table`, a row for each column that is read, from `row` on until it is full or the text ends.

        Gives the bytes that were taken, and the next row.
        """
        if not len(text) or not ends_line(text[len(text) - 1]):
            raise ValueError("the text must end with a line end")
        if table.shape[0] != self.used or not self.used or row < 0:
            raise ValueError("the table does not fit the columns")
        cdef Text at = &text[0], end = at + len(text), stop, plain
        cdef Py_ssize_t rows = table.shape[1]
        cdef bytes line
        while at < end and row < rows:
            if ends_line(at[0]):
                at += 1
                continue
            stop = self.read_line(at, end, &table[0, row], rows, row)
            if stop != at:
                self.marks |= self.line_marks
            else:
                while not ends_line(stop[0]):
                    stop += 1
                line = self.rewrite(at[: stop - at])
                if not line:
                    at = stop
                    continue
                line += b"\n"
                plain = line
                if self.read_line(plain, plain + len(line), &table[0, row], rows, row) == plain:
                    raise ValueError(f"{line!r} is not a plain line")
            at = stop + 1
            row += 1
        return at - &text[0], row

    cdef inline Text skip_spaces(self, Text at) noexcept:
        while at[0] <= c' ' and (at[0] == c' ' or at[0] == c'\t' and self.separator != c'\t'):
            at += 1
        return at

    cdef Text skip_cell(self, Text at) noexcept:
        cdef bint quoted = at[0] == c'"', inside = False
        while not ends_line(at[0]):
            inside ^= quoted and at[0] == c'"'
            if not inside and (at[0] == self.separator or at[0] == c'\t' and self.separator == c' '):
                break
            at += 1
        return at

    cdef Text read_quoted_or_missing(self, Text start, Text end, double *value) except NULL:
        cdef bint quoted = start[0] == c'"'
        cdef Text at = start + quoted, stop = at
        if quoted:
            stop = to_double(at, read_digits(at, end, self.point, self.comma, &self.line_marks), value)
        if stop == at:
            while <unsigned>((stop[0] | 0x20) - c'a') < 26:  # "nan", "null" or any other word
                stop += 1
        return stop if not quoted else stop + 1 if stop[0] == c'"' else start

    cdef inline Text read_line(self, Text line, Text end, double *out, Py_ssize_t stride, Py_ssize_t row) except NULL:
        """Gives the line's end, or `line` itself if it is not plain."""
        cdef Text kinds = self.kinds, at = self.skip_spaces(line), stop
        cdef unsigned char separator = self.separator
        cdef unsigned char point = self.point, comma = c'0' if separator == c',' else self.comma
        cdef bint filled = False
        cdef Py_ssize_t column, width = len(self.kinds)
        self.line_marks = self.marks
        if at[0] == c'#' or at[0] == c'/' and at[1] == c'/':
            return line
        for column in range(width):
            if kinds[column] == c'n':
                stop = to_double(at, read_digits(at, end, point, comma, &self.line_marks), out)
                if stop == at:
                    out[0] = NAN
                    stop = self.read_quoted_or_missing(at, end, out)
                    filled |= stop - at > 2
                else:
                    filled = True
                at = stop
                out += stride
            elif kinds[column] == c's':
                stop = (<Stamps>self.stamps[column]).read_as_before(at, end, out)
                if stop == NULL:
                    stop = self.skip_cell(at)
                    (<Stamps>self.stamps[column]).read_anew(at, stop, row, out)
                filled |= stop - at > 2
                at = stop
                out += stride
            else:
                at = self.skip_cell(at)

            if at[0] == separator and separator != c' ':
                at = self.skip_spaces(at + 1)
                continue
            stop = self.skip_spaces(at)
            if ends_line(stop[0]):
                return stop if filled and column + 1 >= self.needed else line
            if stop == at or separator != c' ' and stop[0] != separator:
                return line
            at = self.skip_spaces(stop + (separator != c' '))
        while at[0] == separator or at[0] == c' ':
            at += 1
        return at if filled and ends_line(at[0]) else line
