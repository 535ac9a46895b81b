import numpy as np
import pytest

from pyshm.signal.peaks import amplitude_kurtosis, vertex_offset


def test_a_parabolas_peak_is_found_between_lines():
    offsets = np.linspace(-0.5, 0.5, 5)
    np.testing.assert_allclose(vertex_offset(*(-((line - offsets) ** 2) for line in (-1, 0, 1))), offsets)


def test_a_tone_is_steadier_than_noise():
    noise = np.random.default_rng(0).standard_normal(20000)
    tone = np.sin(2 * np.pi * 0.1 * np.arange(20000))
    assert amplitude_kurtosis(np.fft.rfft(tone)[1000:3000]) == pytest.approx(1, abs=0.01)
    assert amplitude_kurtosis(np.fft.rfft(noise)[1000:3000]) == pytest.approx(2, abs=0.15)
