import numpy as np
import pytest
from scipy.signal import hilbert

import pyshm

FS = 400.0
# Every short length; then each radix, a pair of large ones, primes, and twice a prime.
LENGTHS = [
    *range(2, 200),
    800,
    801,
    2187,
    2401,
    3125,
    4096,
    37 * 41,
    79 * 64,
    10_006,
    10_007,
    30_030,
    100_003,
]


@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-13), (np.float32, 5e-6)])
def test_the_analytic_signal_matches_scipy(dtype, error):
    rng = np.random.default_rng(0)
    for n in LENGTHS:
        x = rng.standard_normal(n).astype(dtype)
        result, expected = pyshm.instantaneous(x, FS), hilbert(x.astype(float))
        assert result.amplitude.dtype == result.phase.dtype == result.frequency.dtype == dtype
        assert abs(result.amplitude - abs(expected)).max() < error, n
        # An unwrapped phase is rounded in proportion to its size.
        allowed = error * (1 + abs(result.phase) / 4)
        assert (abs(result.amplitude * np.exp(1j * result.phase) - expected) < allowed).all(), n


@pytest.mark.parametrize("shape", [(5,), (800,), (3, 997), (4, 2, 1001)])
def test_phase_and_frequency_match_numpy(shape):
    x = np.random.default_rng(1).standard_normal(shape)
    result, phase = pyshm.instantaneous(x, FS), np.unwrap(np.angle(hilbert(x)))
    np.testing.assert_allclose(result.phase, phase, rtol=0, atol=1e-9)
    np.testing.assert_allclose(result.frequency, np.gradient(phase, axis=-1) * FS / (2 * np.pi), atol=1e-8)


@pytest.mark.parametrize("scale", [1e-30, 1.0, 1e30])
def test_float32_frequency_stays_sharp_in_a_long_record(scale):
    x = scale * np.cos(2 * np.pi * 150 * np.arange(400_000) / FS)
    result = pyshm.instantaneous(x.astype(np.float32), FS)
    assert abs(result.frequency - 150).max() < 1e-3
    assert abs(result.amplitude / scale - 1).max() < 1e-5


@pytest.mark.parametrize("level", [0.0, 2.0, -2.0])
def test_a_constant_has_no_frequency(level):
    result = pyshm.instantaneous(np.full(101, level), FS)
    np.testing.assert_allclose(result.amplitude, abs(level))
    np.testing.assert_allclose(result.frequency, 0, atol=1e-9)


@pytest.mark.parametrize(
    ("x", "message"),
    [(np.ones((500, 3)), "transpose"), ([1.0], "needs 2 to"), ([[0, 1], [2, np.nan]], "NaN")],
)
def test_bad_input_is_explained(x, message):
    with pytest.raises(pyshm.RecordError, match=message):
        pyshm.instantaneous(x, FS)
