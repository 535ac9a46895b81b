"""Files that are seldom met, each of which would be misread without a rule of its own."""

import json

import numpy as np
import pytest
from scipy.io import savemat

from pyshm import GapError, RecordError, read
from pyshm.readers.maps import read_bridges
from pyshm.readers.table import read_table
from pyshm.readers.tracks import read_drive
from pyshm.signal.stretches import split_at_gaps

INDEX = np.arange(3000)
TONE = np.sin(0.3 * INDEX)


@pytest.mark.parametrize(
    ("header", "row", "channels"),
    [
        ("Units: g\nt,deck,temperature", "{t},{x},{other}", ("deck",)),
        ("t,x,y,z,load", "{t},{x},{y},{z},{other}", ("x", "y", "z")),
        ("t,x,y,z,dt", "{t},{x},{y},{z},0.005", ("x", "y", "z")),
        ("t,Acc X north,Acc X south", "{t},{x},{y}", ("Acc X north", "Acc X south")),
        ("t,Acc time history,Acc pier", "{t},{x},{y}", ("Acc time history", "Acc pier")),
        ("t,Acc (g) deck,Acc (g) pier", "{t},{x},{y}", ("Acc deck", "Acc pier")),
        ("t,ax1,ax2,load", "{t},{x},{y},{other}", ("ax1", "ax2")),
        ("Zeit / ms,deck", "{ms},{x}", ("deck",)),
    ],
)
def test_the_channels_among_other_columns(header, row, channels, save, table):
    record = read(save(table(header, row)))
    assert (record.fs, record.channels) == (200, channels)


def test_the_name_of_a_matrix_says_what_its_columns_are(tmp_path, axes):
    savemat(tmp_path / "a.mat", {"gyro": axes.T[::-1], "acc": axes.T})
    np.testing.assert_array_equal(read(tmp_path / "a.mat", 200).data, axes)


def test_whole_seconds_since_1970_are_no_channel(save):
    record = read(save("".join(f"{1_715_940_000 + i // 100},{z:.4f}\n" for i, z in enumerate(TONE))))
    assert (record.fs, len(record.data)) == (pytest.approx(100), 1)


def test_milliseconds_beside_whole_seconds_show_a_lost_sample(save):
    rows = [f"10:00:{i // 100:02},{i % 100 * 10},{z:.4f}\n" for i, z in enumerate(TONE)]
    assert read(save("time,ms,z\n" + "".join(rows))).fs == 100
    with pytest.raises(GapError, match="gap after sample 1550,"):
        read(save("time,ms,z\n" + "".join(rows[:1550] + rows[1551:])))


def test_the_end_of_a_table_is_neither_a_sample_nor_a_gap(save, table):
    assert read(save(table("sensor,z", "deck,{z}") + "Total,4905.2\n"), 200).data.shape == (1, 500)
    assert read(save(table("t,x,z", "{t},{x},{z}") + "2.5,0.1234,\n")).data.shape == (2, 500)


def test_commas_without_a_header(save):
    counts = np.random.default_rng(0).integers(400, 600, (100, 3))
    np.testing.assert_array_equal(
        read(save("".join(f"{x},{y},{z}\n" for x, y, z in counts)), 100).data.T, counts
    )
    record = read(save("".join(f"{y % 9 + 1},5 {z},25\n" for _, y, z in counts)), 100)
    np.testing.assert_array_equal(record.data[1], counts[:, 2] + 0.25)


@pytest.mark.parametrize(
    ("header", "row", "options", "cause"),
    [
        ("time (ms),z", "{ms},{z}", {"time_unit": "us"}, "leave time_unit out"),
        ("Sample rate: 200 Hz\nz", "{z}", {"fs": 250}, "states a sampling rate of 200 Hz"),
    ],
)
def test_an_option_cannot_overrule_the_file(header, row, options, cause, save, table):
    with pytest.raises(RecordError, match=cause):
        read(save(table(header, row)), **options)


def test_a_row_for_each_mode_is_no_frequency_table(save):
    with pytest.raises(RecordError, match="a row for each mode"):
        read_table(save("date,mode,frequency\n2024-03-01,1,2.45\n2024-03-01,2,7.12\n"))


@pytest.mark.parametrize(
    ("title", "count", "cause"),
    [("VELOCITY", 5, "holds velocities"), ("ACCELERATION", 9, "download it again")],
)
def test_a_strong_motion_file_of_another_kind_or_cut_short(title, count, cause, save):
    with pytest.raises(RecordError, match=cause):
        read(save(f"Station 7\n{title} TIME SERIES\nNPTS= {count}, DT= .01 SEC\n.1 .3 .2 .5 .4\n", "a.txt"))


def test_a_faster_gyroscope_does_not_fold_down(save):
    save(
        "t (s),z (m/s^2)\n" + "".join(f"{i / 100},{TONE[i]:.4f}\n" for i in range(750)), "a/Accelerometer.csv"
    )
    rows = "".join(f"{i / 400},{np.sin(2 * np.pi * 95 * i / 400):.4f}\n" for i in INDEX)
    (drive,) = read_drive(save("t (s),y (rad/s)\n" + rows, "a/Gyroscope.csv").parent)
    assert np.abs(drive.data[1, 100:-100]).max() < 0.01


def test_tags_that_a_gis_saved_as_text(save):
    line = {"type": "LineString", "coordinates": [[8, 50], [8, 50.001]]}
    features = [
        {
            "properties": {"tags": json.dumps({"highway": kind, "bridge": "yes", "name": kind})},
            "geometry": line,
        }
        for kind in ("primary", "footway")
    ]
    assert [bridge.name for bridge in read_bridges(save(json.dumps({"features": features})))] == ["primary"]


def test_rounding_is_not_taken_for_jitter():
    (record,) = split_at_gaps((INDEX / 1010).round(3), TONE)
    np.testing.assert_array_equal(record.data[0], TONE)
    (record,) = split_at_gaps(((INDEX + 1.5 * np.sin(INDEX / 500)) / 100).round(3), TONE)
    bends = np.diff(record.data[0], 2) + (2 - 2 * np.cos(0.3)) * record.data[0, 1:-1]  # 0 for a pure tone
    assert np.abs(bends[40:-40]).max() < 0.005


def test_samples_lost_at_random_at_one_kilohertz_are_no_lower_rate():
    random = np.random.default_rng(0)
    kept = INDEX[random.random(len(INDEX)) > 0.1]
    assert len(split_at_gaps(kept / 1000, random.normal(size=len(kept)))) > 100


def test_a_loss_shows_though_batches_come_late():
    late = np.random.default_rng(0).uniform(0, 6, 150)
    stamps = np.repeat(INDEX[19::20] + late, 20) / 200
    kept = np.delete(INDEX, np.s_[1505:1515])
    assert len(split_at_gaps(stamps[kept], TONE[kept])) > 1


@pytest.mark.parametrize("encoding", ["utf_16_le", "utf_16_be"])
def test_utf_16_needs_no_byte_order_mark(tmp_path, encoding):
    rows = "".join(f"{index / 200},{value:.5f}\n" for index, value in enumerate(TONE))
    (tmp_path / "a.csv").write_text("t,z\n" + rows, encoding)
    np.testing.assert_allclose(read(tmp_path / "a.csv").data[0], TONE, atol=1e-5)
