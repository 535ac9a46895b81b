"""Single passes over a column of times."""

from datetime import timezone

import numpy as np

from cpython.datetime cimport (
    datetime, datetime_day, datetime_hour, datetime_microsecond, datetime_minute, datetime_month, datetime_second,
    datetime_tzinfo, datetime_year, import_datetime,
)
from libc.math cimport INFINITY, NAN

import_datetime()

cdef enum:
    EPOCH_DAYS = 719469  # 1 January 1970, as `clock_readings` counts days


def off_line(const double[:] times not None, double first, double step):
    """The least and the most by which `times` lie above first + i * step, and the RMS error of a step."""
    cdef double low = INFINITY, high = -INFINITY, squares = 0, off, last = times[0] - first if len(times) else 0
    cdef Py_ssize_t i
    for i in range(times.shape[0]):
        off = times[i] - first - i * step
        low = off if off < low else low
        high = off if off > high else high
        squares += (off - last) * (off - last)
        last = off
    return low, high, (squares / max(times.shape[0] - 1, 1)) ** 0.5


def odd_steps(const double[:] times not None, double shortest, double longest):
    """Each i whose step to i + 1 is out of this range."""
    found = np.empty(times.shape[0], np.intp)  # memory that is never written costs nothing
    cdef Py_ssize_t[::1] places = found
    cdef Py_ssize_t i, count = 0
    cdef double step
    for i in range(times.shape[0] - 1):
        step = times[i + 1] - times[i]
        places[count] = i
        count += (step < shortest) | (step > longest)
    return found[:count].copy()


def clock_readings(moments):
    """For each datetime, its own clock's seconds since 1970, and how far that is ahead of UTC.

    Both are NaN for None, and the second for a time without a zone.
    """
    readings = np.full((2, len(moments)), NAN)
    cdef double[:, ::1] out = readings
    cdef Py_ssize_t row = 0
    cdef long year, month, days
    cdef double offset = NAN
    cdef datetime moment
    cdef object fixed = None, zone
    for moment in moments:
        if moment is not None:
            month = datetime_month(moment)
            year, month = datetime_year(moment) - (month < 3), (month + 9) % 12  # leap days end such a year
            days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + datetime_day(moment)
            out[0, row] = (
                86400.0 * (days - EPOCH_DAYS) + 3600 * datetime_hour(moment) + 60 * datetime_minute(moment)
                + datetime_second(moment) + 1e-6 * datetime_microsecond(moment)
            )
            zone = datetime_tzinfo(moment)
            if zone is not None and zone is not fixed:
                offset, fixed = moment.utcoffset().total_seconds(), zone if type(zone) is timezone else None
            out[1, row] = NAN if zone is None else offset
        row += 1
    return readings
