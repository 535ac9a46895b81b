from libc.stdint cimport uint32_t


cdef class SplitRows:
    cdef unsigned char[::1] text  # every cell, each followed by a NUL
    cdef uint32_t[::1] starts  # of each cell in `text`, and of the one that would follow
    cdef uint32_t[::1] firsts  # each row's first cell, likewise
    cdef str cell(self, Py_ssize_t number)


cdef class SplitColumn:
    cdef SplitRows table
    cdef const Py_ssize_t[::1] rows
    cdef Py_ssize_t column

    cdef inline const unsigned char *span(self, Py_ssize_t row, Py_ssize_t *size) noexcept:
        cdef Py_ssize_t number = self.table.firsts[self.rows[row]] + self.column
        if number >= self.table.firsts[self.rows[row] + 1]:
            size[0] = 0
            return <const unsigned char *>""
        size[0] = self.table.starts[number + 1] - self.table.starts[number] - 1
        return &self.table.text[self.table.starts[number]]
