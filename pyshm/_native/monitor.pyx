from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy, memset

import numpy as np

from pyshm._native.core cimport SHM_BAD_ARGUMENT, SHM_OK, check, shm_model, shm_status
from pyshm._native.workspace cimport Memory, ModelPool


cdef extern from "shm.h" nogil:
    enum:
        SHM_MAX_MODES
    const double SHM_SEASONS_A_DAY, SHM_SPELL_DAYS, SHM_THAWED_RANGE

    ctypedef enum shm_abstention:
        SHM_JUDGED
        SHM_ABSTAIN_FEW_MODES

    ctypedef enum shm_status_reason:
        SHM_CONCLUSIVE

    ctypedef struct shm_monitor
    ctypedef struct shm_monitor_state:
        pass

    ctypedef struct shm_measurement:
        shm_abstention reason, fault
        int32_t channel
        uint32_t modes
        float *frequency
        float *uncertainty
        float *damping
        const float *shapes

    ctypedef struct shm_assessment:
        shm_abstention reason
        int flagged, alarm, unwatched, status
        shm_status_reason status_reason
        float p_value, evidence, score, smallest_change, even_change, index
        float *surprise
        float *residual
        float *corrected
        float *departure

    ctypedef struct shm_occasion:
        double day
        float temperature
        const float *conditions

    const char *shm_abstention_text(shm_abstention reason)
    const char *shm_status_reason_text(shm_status_reason status_reason)
    shm_status shm_monitor_size(const shm_model *model, size_t *bytes)
    shm_status shm_monitor_init(const shm_model *model, void *work, size_t work_bytes, shm_monitor **monitor)
    shm_status shm_monitor_measure(shm_monitor *monitor, const float *samples, size_t count,
                                   shm_measurement *measurement)
    shm_status shm_monitor_history_size(const shm_monitor *monitor, size_t *bytes)
    shm_status shm_monitor_judge_at(shm_monitor *monitor, const shm_measurement *measurement,
                                    const shm_occasion *occasion, shm_monitor_state *state, void *history,
                                    shm_assessment *assessment)
    shm_status shm_monitor_relearn(shm_monitor *monitor, float most, shm_monitor_state *state, void *history)


MAX_MODES = SHM_MAX_MODES
SEASONS_A_DAY, SPELL_DAYS, THAWED_RANGE = SHM_SEASONS_A_DAY, SHM_SPELL_DAYS, SHM_THAWED_RANGE
STATE_BYTES = sizeof(shm_monitor_state)
_STATUSES = np.array(["inconclusive", "unchanged", "changed"])  # as in shm_verdict
_FOREIGN = "the state is damaged or belongs to another model; start without a state"


cdef str reason_text(shm_abstention reason):
    return "" if reason == SHM_JUDGED else shm_abstention_text(reason).decode()


cdef str status_text(shm_status_reason reason):
    return "" if reason == SHM_CONCLUSIVE else shm_status_reason_text(reason).decode()


cdef class MonitorCore(ModelPool):
    def __init__(self, data):
        check(shm_monitor_size(&self.model, &self.workspace_bytes))

    def __reduce__(self):
        return MonitorCore, ((<const char *>self.model.bytes)[:self.model.size],)

    cdef void *initialise(self, void *work) except NULL:
        cdef shm_monitor *monitor
        check(shm_monitor_init(&self.model, work, self.workspace_bytes, &monitor))
        return monitor

    def measure(self, const float[:, ::1] samples not None):
        cdef shm_measurement found
        cdef shm_status status
        cdef size_t k, channels = samples.shape[0]
        cdef Memory workspace = self.borrow()
        cdef shm_monitor *monitor = <shm_monitor *>workspace.handle
        with nogil:
            status = shm_monitor_measure(monitor, &samples[0, 0], samples.shape[1], &found)
        check(status)
        table = np.empty((found.modes, 3 + channels), np.float32)
        cdef float[:, ::1] rows = table
        for k in range(found.modes):
            rows[k, 0], rows[k, 1], rows[k, 2] = found.frequency[k], found.uncertainty[k], found.damping[k]
            memcpy(&rows[k, 3], found.shapes + k * channels, channels * sizeof(float))
        self.give_back(workspace)
        return table, reason_text(found.reason), reason_text(found.fault), found.channel

    @property
    def history_bytes(self):
        cdef size_t size
        cdef Memory workspace = self.borrow()
        check(shm_monitor_history_size(<shm_monitor *>workspace.handle, &size))
        self.give_back(workspace)
        return size

    cdef double[::1] unpack(self, bytes before, bint needs_history, shm_monitor_state *state):
        """Fills the state, and returns the history that follows it, which may be empty."""
        history = before[STATE_BYTES:] or bytes(self.history_bytes if needs_history else 0)
        if len(before) < STATE_BYTES or (history and len(history) != self.history_bytes):
            raise ValueError(_FOREIGN)
        memcpy(state, <const char *>before, sizeof(shm_monitor_state))
        return np.frombuffer(history).copy()

    def relearn(self, bytes before not None, float most):
        cdef shm_monitor_state state
        cdef double[::1] history = self.unpack(before, True, &state)
        cdef Memory workspace = self.borrow()
        if shm_monitor_relearn(<shm_monitor *>workspace.handle, most, &state, &history[0]) != SHM_OK:
            raise ValueError(_FOREIGN)
        self.give_back(workspace)
        return (<const char *>&state)[:sizeof(state)] + bytes(history)

    def judge(self, const float[:, ::1] frequencies not None, const float[:, ::1] uncertainty not None,
              const float[:, :, ::1] shapes not None, tuple reasons not None,
              const float[::1] temperatures not None, const double[::1] days not None,
              const float[:, ::1] conditions not None, bytes before not None):
        cdef shm_occasion occasion
        cdef shm_monitor_state state
        cdef shm_measurement measured
        cdef shm_assessment result
        cdef Py_ssize_t row, k, count = frequencies.shape[0], modes = frequencies.shape[1]
        if modes > SHM_MAX_MODES:
            check(SHM_BAD_ARGUMENT)
        cdef double[::1] history = self.unpack(before, not np.isnan(days).all(), &state)
        cdef void *days_so_far = &history[0] if history.shape[0] else NULL
        memset(&measured, 0, sizeof(measured))
        measured.modes = modes
        cdef Memory workspace = self.borrow()
        cdef shm_monitor *monitor = <shm_monitor *>workspace.handle

        cdef unsigned char[::1] statuses = np.empty(count, np.uint8)
        cdef unsigned char[:, ::1] flags = np.empty((4, count), np.uint8)
        cdef double[:, ::1] values = np.empty((6, count))
        cdef double[:, :, ::1] by_mode = np.empty((2, count, modes)), by_series = np.empty((2, count, modes + 1))
        texts, status_reasons = [], []
        for row in range(count):
            measured.reason = SHM_ABSTAIN_FEW_MODES if reasons[row] else SHM_JUDGED
            memcpy(measured.frequency, &frequencies[row, 0], modes * sizeof(float))
            memcpy(measured.uncertainty, &uncertainty[row, 0], modes * sizeof(float))
            measured.shapes = &shapes[row, 0, 0] if shapes.shape[2] else NULL
            occasion.day, occasion.temperature = days[row], temperatures[row]
            occasion.conditions = &conditions[row, 0] if conditions.shape[1] else NULL
            if shm_monitor_judge_at(monitor, &measured, &occasion, &state, days_so_far, &result) != SHM_OK:
                raise ValueError(_FOREIGN)
            texts.append(reasons[row] or reason_text(result.reason))
            status_reasons.append(status_text(result.status_reason))
            statuses[row] = result.status
            flags[0, row], flags[1, row] = result.reason == SHM_JUDGED, result.flagged
            flags[2, row], flags[3, row] = result.alarm, result.unwatched
            values[0, row], values[1, row], values[2, row] = result.p_value, result.evidence, result.score
            values[3, row], values[4, row], values[5, row] = result.smallest_change, result.even_change, result.index
            for k in range(modes):
                by_mode[0, row, k], by_mode[1, row, k] = result.residual[k], result.corrected[k]
            for k in range(modes + 1):
                by_series[0, row, k], by_series[1, row, k] = result.surprise[k], result.departure[k]
        self.give_back(workspace)
        fields = dict(status=_STATUSES[statuses.base], reasons=tuple(texts), status_reasons=tuple(status_reasons))
        fields.update(zip(("judged", "flagged", "alarm", "unwatched"), flags.base.view(bool)))
        fields.update(zip(("p_value", "evidence", "score", "smallest_change", "even_change", "index"), values.base))
        fields.update(zip(("residuals", "corrected", "innovation", "departures"), (*by_mode.base, *by_series.base)))
        return fields, (<const char *>&state)[:sizeof(state)] + bytes(history)
