"""Delimited text, split as `csv.reader` splits it with `skipinitialspace`. A cell becomes a str only if asked for."""

import numpy as np

cimport cython
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8


@cython.final
cdef class SplitRows:
    def __init__(self, str text not None, str separator not None):
        cdef Py_ssize_t size = 0, cells = 0, rows = 0
        cdef const unsigned char *at = <const unsigned char *>PyUnicode_AsUTF8AndSize(text, &size)
        cdef const unsigned char *end = at + size
        cdef unsigned char mark = ord(separator)
        if size >= 2**31 or mark in b' "\r\n\0' or mark > 127:
            raise ValueError("the text is too long, or the separator is none")
        # Memory that is never written costs nothing.
        self.text = np.empty(size + 2, np.uint8)
        self.starts, self.firsts = np.empty(size + 2, np.uint32), np.empty(size + 1, np.uint32)
        cdef unsigned char *first = &self.text[0]
        cdef unsigned char *out = first
        cdef unsigned char[256] stops = bytes(letter in (0, 10, 13, mark) for letter in range(256))
        cdef bint more
        while at < end:  # the NUL at the end stops each inner loop
            self.firsts[rows], rows = cells, rows + 1
            more = at[0] != c'\n' and at[0] != c'\r'
            while more:
                self.starts[cells], cells = out - first, cells + 1
                while at[0] == c' ':
                    at += 1
                if at[0] == c'"':
                    at += 1
                    while at < end and (at[0] != c'"' or at[1] == c'"'):
                        out[0], out, at = at[0], out + 1, at + 1 + (at[0] == c'"')
                    at += at < end
                while not stops[at[0]] or (at[0] == 0 and at < end):
                    out[0], out, at = at[0], out + 1, at + 1
                out[0], out, more = 0, out + 1, at[0] == mark
                at += more
            if at < end:
                at += 1 + (at[0] == c'\r' and at[1] == c'\n')
        self.starts[cells], self.firsts[rows], out[0] = out - first, cells, 0
        self.firsts = self.firsts[: rows + 1]

    def __len__(self):
        return self.firsts.shape[0] - 1

    def __getitem__(self, index):
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        cdef Py_ssize_t row = range(len(self))[index], number
        return tuple([self.cell(number) for number in range(self.firsts[row], self.firsts[row + 1])])

    cdef str cell(self, Py_ssize_t number):
        cdef Py_ssize_t start = self.starts[number]
        return PyUnicode_DecodeUTF8(<char *>&self.text[start], self.starts[number + 1] - start - 1, NULL)

    @property
    def widths(self):
        return np.diff(self.firsts)

    @property
    def initials(self):
        return np.asarray(self.text)[np.asarray(self.starts)[self.firsts[: len(self)]]] * (self.widths > 0)

    def column(self, Py_ssize_t column, rows):
        if column < 0 or (len(rows) and not 0 <= rows.min() <= rows.max() < len(self)):
            raise IndexError("there is no such cell")
        cdef SplitColumn found = SplitColumn.__new__(SplitColumn)
        found.table, found.rows, found.column = self, rows.copy(), column
        return found


@cython.final
cdef class SplitColumn:
    def __len__(self):
        return self.rows.shape[0]

    def __getitem__(self, Py_ssize_t row):
        cdef Py_ssize_t size = 0
        if not 0 <= row < self.rows.shape[0]:
            raise IndexError("there is no such row")
        cdef const unsigned char *text = self.span(row, &size)
        return PyUnicode_DecodeUTF8(<const char *>text, size, NULL)


def tidied(cells not None, tidy):
    """The cells as text. `tidy` is called only for those that are no text, or have a space or quote at an end."""
    return [cell if isinstance(cell, str) and is_tidy(cell) else tidy(cell) for cell in as_list(cells)]


cdef list as_list(cells):
    if not isinstance(cells, SplitColumn):
        return list(cells)
    cdef Py_ssize_t row, size = 0
    cdef const unsigned char *text
    cdef list found = []
    for row in range(len(cells)):
        text = (<SplitColumn>cells).span(row, &size)
        found.append(PyUnicode_DecodeUTF8(<const char *>text, size, NULL))
    return found


cdef inline bint is_tidy(str cell) except -1:
    return not len(cell) or (40 <= <Py_UCS4>cell[0] < 127 and 40 <= <Py_UCS4>cell[len(cell) - 1] < 127)
