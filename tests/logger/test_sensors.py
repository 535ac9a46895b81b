import errno
import os
import re
import struct
import threading
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyshm.cli import main
from pyshm.logger.config import SensorConfig, read_config
from pyshm.logger.decoding import StreamDecoder
from pyshm.logger.iio import open_iio

DEPLOY = Path(__file__).parents[2] / "deploy"
WITH_GYROSCOPE = ("x", "y", "z", "gyro_x", "gyro_y", "gyro_z")
DATA = np.array([[1.5, -2.25, 0.0, 19.0], [-19.0, 0.5, 3.0, -0.125], [9.75, 9.5, 10.0, 9.0]])
TIMES = 1000 + np.arange(4) / 500


def decoded(decoder, stream, size):
    scans = [decoder(stream[at : at + size]) for at in range(0, len(stream), size)]
    stamps = None if scans[0].stamps is None else np.concatenate([scan.stamps for scan in scans])
    return stamps, np.hstack([scan.data for scan in scans])


def iio_decoder(iio, **settings):
    usual = {"rate": 500, "device": iio.name, "sysfs": iio.device.parent, "dev": iio.node.parent}
    sensor = SensorConfig("iio", **usual | settings)
    with ExitStack() as cleanup:
        return open_iio(sensor, cleanup)[1]


@pytest.mark.parametrize("size", [1, 7, 25, 1000])
def test_axes_never_shift_when_a_read_ends_mid_scan(fake_iio, size):
    iio = fake_iio()
    stamps, data = decoded(iio_decoder(iio), iio.scans(DATA, TIMES), size)
    np.testing.assert_allclose(data, DATA, atol=1e-4)
    np.testing.assert_allclose(stamps, TIMES, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("kind", "scan", "counts"),
    [
        ("be:s16/16>>0", struct.pack(">hhh2x", -3, 1, 2), [1, 2, -3]),
        ("le:s12/16>>4", struct.pack("<hhh2x", -2048 << 4, 2047 << 4 | 15, -1), [2047, -1, -2048]),
        ("le:u10/16", struct.pack("<HHH2x", 1023, 0xFC00, 512), [0, 512, 1023]),
    ],
)
def test_types_scales_and_offsets_come_from_sysfs(fake_iio, kind, scan, counts):
    iio = fake_iio(kind=kind)
    for name, value in {"in_accel_scale": 0.5, "in_accel_y_scale": 2, "in_accel_z_offset": -10}.items():
        iio.put({iio.device / name: value})
    scans = iio_decoder(iio)(scan + struct.pack("<q", 5 * 10**9))
    assert scans.data[:, 0].tolist() == [counts[0] / 2, counts[1] * 2, (counts[2] - 10) / 2]
    assert scans.stamps.tolist() == [5]


@pytest.mark.parametrize("merged", [True, False])
def test_the_device_is_set_up_and_enabled_last(fake_iio, merged):
    iio = fake_iio(merged=merged)
    iio_decoder(iio, channels=("z",))
    assert [iio.writes[0], *iio.writes[-2:]] == [("enable", "0"), ("enable", "1"), ("enable", "0")]
    assert dict(iio.writes[1:-2]) == {
        "current_timestamp_clock": "monotonic",
        "in_accel_sampling_frequency": "500",
        "current_trigger": "adxl355-dev3",
        **{f"in_{name}_en": "0" for name in ("accel_x", "accel_y", "temp")},
        **{f"in_{name}_en": "1" for name in ("accel_z", "timestamp")},
        "length": "8000",
        "watermark": "10",
    }


def test_the_sample_configuration_works_on_its_sensor_with_the_gyroscope(fake_iio):
    iio, sample = fake_iio("mpu6050"), read_config(DEPLOY / "logger.toml").sensor
    assert sample.device == iio.name
    decoder = iio_decoder(iio, rate=sample.rate, attributes=sample.attributes, channels=WITH_GYROSCOPE)
    data = np.vstack([2 * DATA, DATA / 10])
    stamps, found = decoded(decoder, iio.scans(data, TIMES), 7)
    np.testing.assert_allclose(found, data, atol=6e-4)
    np.testing.assert_allclose(stamps, TIMES, rtol=0, atol=1e-9)


def test_a_sensor_without_a_gyroscope_gives_none(fake_iio):
    iio = fake_iio()
    data = iio_decoder(iio, channels=WITH_GYROSCOPE)(iio.scans(DATA, TIMES)).data
    np.testing.assert_allclose(data, np.vstack([DATA, np.nan * DATA]), atol=1e-4)


def test_a_timer_trigger_is_given_the_rate(fake_iio):
    iio = fake_iio(interrupt=False)
    rate = iio.add_timer()
    iio_decoder(iio, rate=250, attributes={"trigger/current_trigger": "timer"})
    assert rate.read_text() == "250\n"


def test_a_driver_with_a_fifo_needs_no_trigger(fake_iio, monkeypatch):
    iio = fake_iio(interrupt=False)
    iio.put({iio.buffer / "hwfifo_enabled": 0})
    monkeypatch.setattr(iio, "write", lambda path, value: iio.put({path: value}))
    assert iio_decoder(iio)(iio.scans(DATA, TIMES)).data.shape == DATA.shape


@pytest.mark.parametrize(
    ("name", "interrupt", "settings", "message"),
    [
        ("adxl355", True, "rate = 400", "cannot set .* to 400: Invalid argument; it takes 4000 2000"),
        ("adxl355", True, 'rate = 250\nattributes.in_accel_scale = "0.004785"', "in_accel_scale to 0.004785"),
        ("adxl355", True, "rate = 250\nattributes.in_acel_scale = 1", "has no setting"),
        ("adxl355", False, "rate = 250", "has no trigger, .*data-ready"),
        (
            "adxl355",
            True,
            'rate = 250\nattributes."trigger/current_trigger" = "timr"',
            "no trigger named timr",
        ),
        ("mpu6050", True, "rate = 2000", "to 2000: Invalid argument; it takes 10 20"),
        ("mpu6050", True, "rate = 400", "sensor.rate is 400 Hz, but .* became 500"),
        ("mpu6050", True, 'rate = 500\nattributes."trigger/current_trigger" = "timer"', "to timer: Invalid"),
        ("mpu6050", False, "rate = 500", "interrupt is wired"),
    ],
)
def test_what_the_driver_refuses_stops_the_logger(
    fake_iio, tmp_path, capsys, name, interrupt, settings, message
):
    iio = fake_iio(name, interrupt=interrupt)
    iio.add_timer()
    (tmp_path / "logger.toml").write_text(f'output = "out"\n[fixed]\n[sensor]\n{iio.settings}{settings}')
    assert main(["log", str(tmp_path / "logger.toml")]) == 1
    assert re.search(message, capsys.readouterr().err)


def test_a_bus_that_carries_a_tenth_of_the_rate_stops_the_logger(fake_iio, tmp_path, capsys):
    iio, times = fake_iio(), np.arange(1000) / 100
    shaking = np.random.default_rng(0).normal(0, np.where(abs(times - 3) < 0.5, 1, 0.01), (3, 1000))
    (tmp_path / "logger.toml").write_text(f'output = "out"\n[fixed]\n[sensor]\n{iio.settings}rate = 1000')
    threading.Thread(target=iio.node.write_bytes, args=[iio.scans(shaking, times)], daemon=True).start()
    assert main(["log", str(tmp_path / "logger.toml")]) == 1
    assert "at 100 Hz, but sensor.rate is 1000 Hz: the bus" in capsys.readouterr().err
    assert not list(tmp_path.rglob("*.npz"))


@pytest.mark.parametrize(
    ("code", "kind", "message"),
    [(errno.EIO, OSError, "cannot set"), (errno.EACCES, ValueError, "90-pyshm-iio.rules")],
)
def test_a_bus_fault_may_pass_but_a_permission_will_not(fake_iio, monkeypatch, code, kind, message):
    iio = fake_iio()
    monkeypatch.setattr(iio, "write", Mock(side_effect=OSError(code, os.strerror(code))))
    with pytest.raises(kind, match=message):
        iio_decoder(iio)


def test_a_missing_device_may_yet_come_but_a_missing_channel_will_not(fake_iio):
    iio = fake_iio()
    with pytest.raises(OSError, match="present: adc, adxl355"):
        iio_decoder(iio, device="mpu6050")
    with pytest.raises(ValueError, match="cannot buffer in_accel_front"):
        iio_decoder(iio, channels=("front",))


@given(st.integers(1, 200), st.sampled_from([",", "; ", "\t"]), st.sampled_from(["\n", "\r\n"]))
def test_text_in_pieces_of_any_size(size, separator, newline):
    rows = [["time", "x", "y", "z"], [], *np.vstack([TIMES * 1000, DATA / 9.80665]).T]
    text = "".join(separator.join(map(str, row)) + newline for row in rows)
    stamps, data = decoded(
        StreamDecoder(SensorConfig("stdin", 500, time_unit="ms", unit="g")), text.encode(), size
    )
    np.testing.assert_allclose(data, DATA, rtol=1e-6)
    np.testing.assert_allclose(stamps, TIMES, rtol=0, atol=1e-9)


def test_binary_counts_with_times():
    stream = b"".join(
        struct.pack("<dhhh", time, *(8 * column).astype(int))
        for time, column in zip(TIMES, DATA.T, strict=True)
    )
    sensor = SensorConfig("stdin", 500, format="int16", time_unit="s", unit="0.125 m/s^2")
    stamps, data = decoded(StreamDecoder(sensor), stream, 5)
    assert (stamps.tolist(), data.tolist()) == (TIMES.tolist(), DATA.tolist())


def test_a_garbled_line_is_not_closed_up():
    data = StreamDecoder(SensorConfig("stdin", 500))(b"1,2,3\n1,2\n1,\xff,3\n4,5,6\n").data
    np.testing.assert_array_equal(data[2], [3, np.nan, np.nan, 6])


def test_comments_and_blank_lines_are_no_samples_and_any_spelling_of_a_number_is_read():
    text = b"# x y z\nstarting\n\n1,2,3\n# again\n \r\n+.5;-1E2;inf\n-nan,2.,0." + b"3" * 99 + b"\n1,2,3,4\n"
    expected = np.float32([[1, 2, 3], [0.5, -100, np.nan], [np.nan, 2, 1 / 3], [np.nan] * 3])
    np.testing.assert_array_equal(StreamDecoder(SensorConfig("stdin", 500))(text).data.T, expected)


@pytest.mark.parametrize(
    ("text", "message"), [(b"z,y,x\n", "in that order"), (b"0,1,2,3\n" * 200, "numbers x, y, z")]
)
def test_other_columns_than_those_configured_are_refused(text, message):
    with pytest.raises(ValueError, match=message):
        StreamDecoder(SensorConfig("stdin", 500))(text)


def test_input_that_never_ends_a_line_is_refused_before_it_fills_the_memory():
    decoder = StreamDecoder(SensorConfig("stdin", 500))
    with pytest.raises(ValueError, match=r"sensor\.format"):
        for _ in range(200):
            decoder(bytes(70_000))


@pytest.mark.parametrize("time_unit", ["s", "us"])
def test_a_wrong_time_unit_is_refused(time_unit):
    milliseconds = b"".join(b"%d,0,0,9.8\n" % time for time in range(0, 2000, 2))
    assert StreamDecoder(SensorConfig("stdin", 500, time_unit="ms"))(milliseconds).data.shape == (3, 1000)
    with pytest.raises(ValueError, match="time_unit"):
        StreamDecoder(SensorConfig("stdin", 500, time_unit=time_unit))(milliseconds)


def test_a_gyroscope_on_standard_input_has_its_own_unit():
    sensor = SensorConfig("stdin", 500, ("z", "pitch_rate"), unit="0.5 g", gyro_unit="0.25 deg/s")
    np.testing.assert_allclose(StreamDecoder(sensor)(b"2,720\n").data[:, 0], [9.80665, np.pi], rtol=1e-6)
