from libc.stdint cimport uint32_t

import numpy as np

from pyshm._native.core cimport check, shm_status


cdef extern from "shm.h" nogil:
    enum:
        SHM_HISTORY_MAX_TERMS
    const double SHM_RULED_OUT

    ctypedef struct shm_history_term:
        double mean, spread, memory
        uint32_t cause, stands_in

    ctypedef struct shm_history_config:
        const shm_history_term *terms
        uint32_t term_count, onsets
        double start, step, creep, slight_fall, slight_rise, ruled_out, recent, false_alarm

    ctypedef struct shm_observation:
        double day, value, variance, temperature
        const double *given
        int vouched

    ctypedef struct shm_history_result:
        int finding, creeping
        double change, error, onset, raised, smallest, p_value, level, log_likelihood

    shm_status shm_history_size(const shm_history_config *config, size_t *bytes)
    shm_status shm_history_add(const shm_history_config *config, void *state, const shm_observation *observation)
    shm_status shm_history_give_onset(const shm_history_config *config, void *state, double guess)
    shm_status shm_history_accept(const shm_history_config *config, void *state)
    shm_status shm_history_assess(const shm_history_config *config, const void *state, shm_history_result *result)
    shm_status shm_history_explain(const shm_history_config *config, const void *state,
                                   const shm_observation *observation, double *part)

    enum:
        SHM_CAUSE_GIVEN

MAX_TERMS = SHM_HISTORY_MAX_TERMS
RULED_OUT = SHM_RULED_OUT


cdef class HistoryCore:
    cdef shm_history_term terms[SHM_HISTORY_MAX_TERMS]
    cdef shm_history_config config
    cdef readonly double[::1] state
    cdef Py_ssize_t columns

    def __init__(self, terms, onsets, start, step, creep, slight_fall, slight_rise, ruled_out, recent, false_alarm):
        if len(terms) > MAX_TERMS:
            raise ValueError(f"a history takes at most {MAX_TERMS} terms, not {len(terms)}")
        self.columns = 4
        for index, (cause, mean, spread, memory, stands_in) in enumerate(terms):
            self.terms[index] = shm_history_term(mean, spread, memory, cause, stands_in)
            self.columns += cause == SHM_CAUSE_GIVEN
        self.config = shm_history_config(
            &self.terms[0], len(terms), onsets, start, step, creep, slight_fall, slight_rise, ruled_out, recent,
            false_alarm,
        )
        cdef size_t size
        check(shm_history_size(&self.config, &size))
        self.state = np.zeros(size // sizeof(double))

    cdef shm_observation observation(self, const double[:, ::1] rows, Py_ssize_t row, bint vouched) except *:
        if rows.shape[1] != self.columns:
            raise ValueError(f"each row needs {self.columns} numbers, not {rows.shape[1]}")
        cdef const double *numbers = &rows[row, 0]
        return shm_observation(numbers[0], numbers[1], numbers[2], numbers[3], numbers + 4, vouched)

    def add(self, const double[:, ::1] rows not None, bint vouched=False):
        cdef shm_observation seen
        for row in range(rows.shape[0]):
            seen = self.observation(rows, row, vouched)
            check(shm_history_add(&self.config, &self.state[0], &seen))

    def give_onset(self, double guess):
        check(shm_history_give_onset(&self.config, &self.state[0], guess))

    def accept(self):
        check(shm_history_accept(&self.config, &self.state[0]))

    def assess(self):
        cdef shm_history_result result
        check(shm_history_assess(&self.config, &self.state[0], &result))
        return result

    def explain(self, const double[:, ::1] rows not None):
        cdef shm_observation seen
        cdef double[::1] parts = np.empty(rows.shape[0])
        for row in range(rows.shape[0]):
            seen = self.observation(rows, row, False)
            check(shm_history_explain(&self.config, &self.state[0], &seen, &parts[row]))
        return np.asarray(parts)
