import csv
import io
import zipfile
from datetime import datetime, timedelta, timezone
from pathlib import Path

import nptdms
import numpy as np
import openpyxl
import pandas as pd
import pytest
import pyuff
from scipy.io import savemat, wavfile

from pyshm import Record, RecordError, read
from pyshm.readers import NoRoadError, holds_crossing, read_crossing, read_gyroscope, read_stretches
from pyshm.readers.formats.arrays import write_record
from pyshm.readers.source import MAX_FILE_BYTES, MAX_VALUES
from pyshm.readers.tracks import own_track, read_track
from pyshm.record import Crossing
from pyshm.signal.stretches import GapError

G = 9.80665
BEGAN = datetime(2024, 5, 17, 10, 0, tzinfo=timezone.utc)
TIMES = np.arange(500) / 200


def assert_holds(record, data, fs=200, unit="m/s^2"):
    assert (record.fs, record.unit) == (fs, unit)
    np.testing.assert_allclose(record.data, np.atleast_2d(data), rtol=1e-5, atol=1e-6)


def zipped(files, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


@pytest.fixture
def phyphox(table):
    def files(*events):
        lines = [f'"{name}",{clock:E},{BEGAN.timestamp() + wall:.3f}' for name, clock, wall in events]
        columns = ",".join(f'"Acceleration {axis} (m/s^2)"' for axis in "xyz")
        return {
            "Gyroscope.csv": table('"Time (s)","Gyroscope x (rad/s)"', "{t:E},{other:E}"),
            "Accelerometer.csv": table(
                f'"Time (s)",{columns},"Absolute acceleration (m/s^2)"', "{t:E},{x:E},{y:E},{z:E},{norm:E}"
            ),
            "Location.csv": "Time (s),Latitude (°),Longitude (°),Velocity (m/s),Horizontal Accuracy (m)\n"
            "0.1,NaN,NaN,NaN,NaN\n0.5,48.1000001,11.5,NaN,4\n1.5,48.1002,11.5,12.5,3\n2.4,48.1004,11.5,13,3\n",
            "meta/device.csv": '"property","value"\n"version","1.1.16"\n',
            "meta/time.csv": "\n".join(['"event","experiment time","system time"', *lines]),
        }

    return files


def test_phyphox_as_zip_folder_and_single_file(phyphox, save, axes, tmp_path):
    files = phyphox(("START", 0, 0), ("PAUSE", 2.5, 2.5))
    for name, text in files.items():
        save(text, f"drive/{name}")
    nested = {f"drive/{name}": text for name, text in files.items()} | {
        "__MACOSX/drive/._Accelerometer.csv": "\0"
    }
    folder = tmp_path / "drive"
    for path in (
        zipped(files, tmp_path / "a.zip"),
        zipped(nested, tmp_path / "b.ZIP"),
        folder,
        folder / "Accelerometer.csv",
    ):
        record = read(path)
        assert_holds(record, axes)
        assert (record.channels, record.start) == (("x", "y", "z"), BEGAN)
    assert read(folder, sheet="gyroscope").unit == "rad/s"


def test_a_pause_is_a_gap_though_the_clock_runs_on(phyphox, tmp_path):
    path = zipped(
        phyphox(("START", 0, 0), ("PAUSE", 1, 1), ("START", 1, 61), ("PAUSE", 2.5, 62.5)), tmp_path / "a.zip"
    )
    with pytest.raises(GapError, match="paused"):
        read(path)
    assert [part.start for part in read_stretches(path)] == [BEGAN, BEGAN + timedelta(seconds=61)]
    fixes, dated = own_track(path)
    assert dated
    np.testing.assert_allclose(fixes[:, 0] - BEGAN.timestamp(), [0.5, 61.5, 62.4], atol=1e-6)
    np.testing.assert_array_equal(fixes[:, 1], [48.1000001, 48.1002, 48.1004])
    np.testing.assert_array_equal(fixes[:, 3], [np.nan, 12.5, 13])


def test_sensor_logger(save, table, axes):
    stamp = f"{BEGAN.timestamp() // 10:.0f}{{ms:04}}000000"
    save(table("time,seconds_elapsed,z,y,x", stamp + ",{t},{z},{y},{x}"), "drive/Accelerometer.csv")
    save(
        table("time,seconds_elapsed,z,y,x", stamp + ",{t},{z},{y},{x}"), "drive/AccelerometerUncalibrated.csv"
    )
    save("", "drive/Annotation.csv")
    rows = "".join(
        f"{BEGAN.timestamp() + i:.0f}000000000,{i}.01,{speed},11.5,48.100{i}\n"
        for i, speed in enumerate([-1, 9, 9])
    )
    folder = save("time,seconds_elapsed,speed,longitude,latitude\n" + rows, "drive/Location.csv").parent
    record = read(folder)
    assert_holds(record, axes)
    assert record.start == BEGAN
    assert read(folder, sheet="AccelerometerUncalibrated.csv").unit is None
    fixes = own_track(folder).fixes
    np.testing.assert_allclose(fixes[:, 0] - BEGAN.timestamp(), [0, 1, 2], atol=1e-6)
    np.testing.assert_array_equal(fixes[:, 3], [np.nan, 9, 9])


def test_positions_with_other_units_and_no_fix(save):
    fixes, dated = read_track(
        save("time;lat;lon;speed (km/h)\n0;0;0;0\n1;48,1234;-3,5;36\n2;48,1235;-3,5;72\n")
    )
    assert (dated, fixes[:, 0].tolist(), fixes[:, 3].tolist()) == (False, [1, 2], [10, 20])


def test_several_recordings_in_a_zip_need_a_choice(table, tmp_path):
    path = zipped({f"run{i}.csv": table("t,az", "{t},{z}") for i in (1, 2)}, tmp_path / "a.zip")
    with pytest.raises(RecordError, match=r"sheet.*run1, run2"):
        read(path)
    assert read(path, sheet="run2").fs == 200


@pytest.mark.parametrize("clock", ["seconds", "dates", "serial days"])
def test_workbook(clock, tmp_path, axes):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Span", 2])
    sheet = workbook.create_sheet("Run")
    for row in (["Bridge test"], [], [None, "Time", "Z", "Y", "X"], [None, None, "g", "g", "g"]):
        sheet.append(row)
    began = BEGAN.replace(tzinfo=None)
    for t, (x, y, z) in zip(TIMES, axes.T, strict=True):
        time = {
            "seconds": t,
            "dates": began + timedelta(seconds=t),
            "serial days": 45429 + (36000 + t) / 86400,
        }
        sheet.append([None, time[clock], z, y, str(x)])
    sheet.append([None, "Average", 1, 2, 3])
    workbook.save(tmp_path / "a.xlsx")
    record = read(tmp_path / "a.xlsx")
    assert_holds(record, axes * G, pytest.approx(200, rel=1e-6))
    assert record.start is None if clock == "seconds" else abs((record.start - began).total_seconds()) < 1e-3


def lvm(segments, step, x_columns="One", names=("Deck", "Hammer"), units=("g", "Newtons")):
    """`segments` pairs a start in seconds with (2, samples) values."""
    lines = ["LabVIEW Measurement\t", "Separator\tTab", "Decimal_Separator\t,", f"X_Columns\t{x_columns}"]
    lines += ["***End_of_Header***\t"]
    between = "\t\t" if x_columns == "Multi" else "\t"
    for start, values in segments:
        tags = {"Date": ["2024/05/17"] * 2, "Time": [f"10:00:{start:022.19f}"] * 2, "Y_Unit_Label": units}
        tags |= {"X0": ["0.0E+0"] * 2, "Delta_X": [f"{step:.6f}"] * 2}
        lines += [
            "\t",
            f"Channels\t2{between}\t",
            *(f"{tag}\t{between.join(cells)}\t" for tag, cells in tags.items()),
        ]
        joint = "\tX_Value\t" if x_columns == "Multi" else "\t"
        lines += ["***End_of_Header***\t", f"X_Value\t{joint.join(names)}\tComment"]
        for i, (first, second) in enumerate(values.T):
            time = "" if x_columns == "No" else f"{start + i * step:.6f}"
            lines.append(f"{time}\t{first}{joint.replace('X_Value', time)}{second}")
    return "\r\n".join(lines).replace(".", ",") + "\r\n"


@pytest.mark.parametrize("x_columns", ["One", "Multi", "No"])
def test_lvm_is_timed_by_its_clock_not_its_rounded_step(x_columns, save, axes):
    step = 1 / 1651.6
    path = save(lvm([(i * step, axes[:2, i : i + 250]) for i in (0, 250)], step, x_columns), "a.lvm")
    record = read(path)
    assert_holds(record, axes[:2] * [[G], [1]], pytest.approx(1651.6, rel=2e-5), "m/s^2 | Newtons")
    assert (record.channels, record.start) == (("Deck", "Hammer"), datetime(2024, 5, 17, 10))
    assert read(path, channels="deck").unit == "m/s^2"
    assert list(path.parent.iterdir()) == [path]


def test_lvm_without_a_clock(save, axes):
    assert read(save(lvm([(0, axes[:2])], 1 / 2560, "No"), "a.lvm")).fs == 2560
    path = save(lvm([(0, axes[:2])], 1 / 1651.6, "No"), "a.lvm")
    with pytest.raises(RecordError, match="give the exact rate"):
        read(path)
    assert read(path, 1651.6).fs == 1651.6
    with pytest.raises(GapError):
        read(save(lvm([(0, axes[:2]), (9, axes[:2])], 0.005, "No"), "a.lvm"))


def test_tdms(tmp_path, axes):
    def write(*groups):
        timing = {
            "wf_increment": 0.005,
            "wf_start_time": np.datetime64("2024-05-17T10:00:00"),
            "unit_string": "g",
        }
        with nptdms.TdmsWriter(tmp_path / "a.tdms") as writer:
            for group in groups:
                channels = [
                    nptdms.ChannelObject(group, f"Accel {a}", v, timing)
                    for a, v in zip("XYZ", axes, strict=True)
                ]
                slow = nptdms.ChannelObject(group, "Temperature", np.ones(3), {"wf_increment": 0.9})
                writer.write_segment([slow, *channels[::-1]])
        return tmp_path / "a.tdms"

    record = read(write("Run 1"))
    assert_holds(record, axes * G)
    assert record.channels == ("x", "y", "z")
    with pytest.raises(RecordError, match="separate recordings"):
        read(write("Run 1", "Run 2"))
    assert read(tmp_path / "a.tdms", sheet="Run 2", channels="z").start == BEGAN


@pytest.mark.parametrize("binary", [0, 1])
def test_uff(binary, tmp_path, axes):
    def write(name, function_type):
        functions = [
            pyuff.prepare_58(
                binary=binary, id1="Time history", func_type=function_type, rsp_node=7, rsp_dir=direction + 1,
                ref_node=0, ref_dir=0, data=values, x=np.arange(500) / 2048, abscissa_spacing=1,
                abscissa_spec_data_type=17, ordinate_spec_data_type=12, orddenom_spec_data_type=0,
                ordinate_axis_units_lab="g",
            )
            for direction, values in enumerate(axes)
        ]  # fmt: skip
        pyuff.UFF(str(tmp_path / name)).write_sets(functions, "add")
        return tmp_path / name

    record = read(write("a.uff", 1))
    assert_holds(record, axes * G, 2048)
    assert record.channels == ("x", "y", "z")
    with pytest.raises(RecordError, match="no time record"):
        read(write("b.unv", 2))


def test_uff_keeps_its_units_start_and_directions(tmp_path, axes):
    sets = [pyuff.prepare_164(units_code=5, length=1000.0, force=1000.0, temp=1.0, temp_offset=273.15)]
    sets += [
        pyuff.prepare_58(
            func_type=1, rsp_node=7, rsp_dir=direction, ref_node=0, ref_dir=0, data=values,
            x=start + np.arange(500) / 200, abscissa_spacing=1, abscissa_spec_data_type=17,
            ordinate_spec_data_type=12, orddenom_spec_data_type=0,
        )
        for direction, start, values in ((1, 2.0, axes[0]), (-3, 2.5, axes[2]))
    ]  # fmt: skip
    pyuff.UFF(str(tmp_path / "a.uff")).write_sets(sets, "add")
    record = read(tmp_path / "a.uff")
    assert_holds(record, [axes[0, 100:] / 1000, -axes[2, :400] / 1000])
    assert record.offset == 2.5


def test_a_gap_between_seismic_traces(tmp_path):
    import obspy

    counts = np.arange(600, dtype="i4") % 17
    traces = [
        obspy.Trace(counts[:300], {"sampling_rate": 100, "starttime": BEGAN + timedelta(seconds=s)})
        for s in (0, 5)
    ]
    obspy.Stream(traces).write(str(tmp_path / "a"), "MSEED")
    stretches = read_stretches(tmp_path / "a")
    assert [(part.start - BEGAN).total_seconds() for part in stretches] == [0, 5]
    assert_holds(stretches[1], counts[:300], 100, "counts")


def test_a_file_is_known_by_its_content(tmp_path, axes, save, table):
    np.save(tmp_path / "a.npy", axes)
    np.savez(tmp_path / "a.npz", acc=axes)
    savemat(tmp_path / "a.mat", {"acc": axes})
    workbook = openpyxl.Workbook()
    for row in axes.T.tolist():
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    zipped({"a.log": table("", "{x},{y},{z}")}, tmp_path / "a.zip")
    for path in sorted(tmp_path.iterdir()):
        assert_holds(read(path.rename(tmp_path / "a.csv"), 200), axes, unit=None)
    assert_holds(read(save(table("", "{x},{y},{z}"), "a.xls"), 200), axes, unit=None)


def test_sensor_logger_with_only_the_total_acceleration_filled(save, table, axes):
    save("", "drive/Accelerometer.csv")
    folder = save(table("seconds_elapsed,z,y,x", "{t},{z},{y},{x}"), "drive/TotalAcceleration.csv").parent
    assert_holds(read(folder), axes)


def save_hdf5_mat(path, variables):
    pytest.importorskip("matio").save_to_mat(str(path), variables, version="v7.3")


@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_a_matlab_table(version, tmp_path, axes):
    table = pd.DataFrame({"time": TIMES, "z": axes[2]})
    pytest.importorskip("matio").save_to_mat(str(tmp_path / "a.mat"), {"run": table}, version=version)
    assert_holds(read(tmp_path / "a.mat"), axes[2], unit=None)


@pytest.mark.parametrize("write", [savemat, save_hdf5_mat])
def test_mat(write, tmp_path, axes):
    path = tmp_path / "a.mat"
    for variables in (
        {"data": axes.T, "Fs": 200, "gains": [1, 2, 3]},
        {"run": {"t": TIMES, "z": axes[2], "y": axes[1], "x": axes[0]}},
        {"log": np.vstack([TIMES, axes]).T},
        {"acc": axes, "gyro": axes, "dt": 0.005},
    ):
        write(path, variables)
        assert_holds(read(path), axes, unit=None)
    write(path, {"deck": axes[0], "pier": axes[1], "time": TIMES})
    assert_holds(read(path, sheet="pier"), axes[1], unit=None)


@pytest.mark.parametrize(
    ("dtype", "scale", "zero"), [("i2", 2**15, 0), ("i4", 2**31, 0), ("u1", 128, 128), ("f4", 1, 0)]
)
def test_wav_is_in_fractions_of_full_scale(dtype, scale, zero, tmp_path):
    fractions = np.random.default_rng(0).integers(-100, 100, (2, 300)) / 128
    wavfile.write(tmp_path / "a.wav", 8000, (fractions.T * scale + zero).astype(dtype))
    assert_holds(read(tmp_path / "a.wav"), fractions, 8000, None)
    assert_holds(read(tmp_path / "a.wav", unit="50 g"), fractions * 50 * G, 8000)
    with pytest.raises(RecordError, match="8000 Hz, not 1000 Hz"):
        read(tmp_path / "a.wav", 1000)


def test_npy_either_way_round(tmp_path, axes):
    for array in (axes, axes.T, axes.astype(">f4"), np.rec.fromarrays(axes[::-1], names="z,y,x")):
        np.save(tmp_path / "a.npy", array)
        assert_holds(read(tmp_path / "a.npy", 200, unit="g"), axes * G)
    np.save(tmp_path / "a.npy", axes)
    assert read(tmp_path / "a.npy", 200, [2, 1]).channels == ("ch2", "ch1")
    assert read(tmp_path / "a.npy", 200, ["z", "y", "x"]).channels == ("z", "y", "x")


def test_choosing_channels_and_units(save, table, axes):
    path = save(table("t,acc x (g),acc y (g),acc z (g),temp", "{t},{x},{y},{z},{other}"))
    for wanted in (["z", "x"], [2, 0], ["2", "0"], ["ACC Z (g)", "acc_x"]):
        record = read(path, channels=wanted, unit="G")
        assert_holds(record, axes[[2, 0]] * G)
        assert record.channels == ("z", "x")
    assert read(path, channels="temp").unit is None
    with pytest.raises(RecordError, match=r"no single channel 'w'.*x, y, z, temp"):
        read(path, channels="w")
    with pytest.raises(RecordError, match="states the unit g, not m/s"):
        read(path, unit="m/s^2")
    counts = save(table("t,z (counts)", "{t},{z}"))
    assert_holds(read(counts, unit="0.061 mg"), axes[2] * 0.061e-3 * G)


def test_a_saved_record_comes_back_whole(tmp_path, axes):
    record = Record(axes.astype("f4"), 198.85, ["time", "z", "x"], "m/s^2", BEGAN, 12.5)
    write_record(tmp_path / "a.npz", record)
    again = read(tmp_path / "a.npz")
    assert {**vars(again), "data": None} == {**vars(record), "data": None}
    assert again.data.tobytes() == record.data.tobytes()
    assert read(tmp_path / "a.npz", channels="x").start == BEGAN
    with pytest.raises(FileExistsError):
        write_record(tmp_path / "a.npz", record, overwrite=False)


def test_the_first_saved_format_still_opens(tmp_path):
    frozen = Path(__file__).with_name("record-v1.npz")
    record = read(frozen)
    assert record.data.tolist() == [[0.5, -1, 2, 4], [9.5, 9.75, 10, 9]]
    assert (record.fs, record.channels, record.unit) == (198.5, ("x", "z"), "m/s^2")
    assert (record.start, record.offset) == (BEGAN, 12.5)
    with np.load(frozen) as fields:
        np.savez(tmp_path / "a.npz", **{**fields, "pyshm_record": 3})
    with pytest.raises(RecordError, match="newer pyshm"):
        read(tmp_path / "a.npz")


def test_the_second_saved_format_still_opens():
    frozen = Path(__file__).with_name("record-v2.npz")
    assert read(frozen).data.tolist() == [[2, 3, 4, 5]]
    crossing = read_crossing(frozen)
    assert crossing.record.data.tolist() == [list(range(8)), list(range(8, 16))]
    assert (crossing.record.channels, crossing.record.units) == (("z", "gyro_y"), ("m/s^2", "rad/s"))
    assert (crossing.record.fs, crossing.record.start, crossing.record.offset) == (2, BEGAN, 12.5)
    facts = {**vars(crossing), "record": None}
    assert facts == {
        **{"record": None, "deck": (1, 3), "length": 24, "speed": 12, "wheelbase": None},
        **{"direction": "forward", "vehicle": "van 1"},
    }


def test_a_saved_crossing_comes_back_whole(tmp_path, axes):
    record = Record(axes, 200, ["x", "y", "z"], "m/s^2")
    write_record(
        tmp_path / "a.npz", record.part(100, 400), crossing=Crossing(record, (0.5, 2), 20, None, 2.7)
    )
    assert holds_crossing(tmp_path / "a.npz")
    assert_holds(read(tmp_path / "a.npz"), axes[:, 100:400])
    crossing = read_crossing(tmp_path / "a.npz")
    assert_holds(crossing.record, axes)
    assert (crossing.deck, crossing.speed, crossing.wheelbase, crossing.vehicle) == ((0.5, 2), None, 2.7, "")
    for path in (Path(__file__).with_name("record-v1.npz"), Path(__file__)):
        assert not holds_crossing(path)
        with pytest.raises(NoRoadError, match="no road"):
            read_crossing(path)


@pytest.mark.parametrize(
    ("names", "factor"),
    [("wx,wy,wz", 1), ("Gyr_X,Gyr_Y,Gyr_Z", 1), ("gx (deg/s),gy (deg/s),gz (deg/s)", np.pi / 180)],
)
def test_a_gyroscope_among_the_columns(names, factor, save, table, axes):
    path = save(table(f"t,ax,ay,az,{names}", "{t},{x},{y},{z},{other},0.5,0.25"))
    (rates,) = read_gyroscope(path)
    assert_holds(rates, np.broadcast_arrays(np.cos(range(500)), 0.5, 0.25) * np.array(factor), unit="rad/s")
    assert (rates.channels, read(path).channels) == (("gyro_x", "gyro_y", "gyro_z"), ("x", "y", "z"))
    assert read_gyroscope(save(table("t,ax,ay,az", "{t},{x},{y},{z}"))) == []
    with pytest.raises(RecordError, match="unit of gyro_z"):
        read_gyroscope(save(table("t,az,gyro_z", "{t},{z},{i}")))


def test_a_gyroscope_in_its_own_table_is_on_the_accelerometers_clock(save, table):
    stamp = f"{BEGAN.timestamp() // 100:.0f}"
    folder = save(table("time,az", stamp + "0{ms:04},{z}"), "drive/Accelerometer.csv").parent
    save(table("time,lux", stamp + "0{ms:04},{z}"), "drive/Light.csv")
    assert read_gyroscope(folder) == []
    save(table("time,z (rad/s)", stamp + "1{ms:04},{other}"), "drive/Gyroscope.csv")
    (rates,) = read_gyroscope(folder)
    assert (read(folder).offset, rates.offset) == (0, pytest.approx(10))
    assert (rates.start - read(folder).start).total_seconds() == pytest.approx(10)


@pytest.mark.parametrize(
    "suffix", ["npy", "npz", "wav", "lvm", "uff", "tdms", "mat", "xlsx", "xls", "zip", "bin"]
)
@pytest.mark.parametrize("content", [b"", np.random.default_rng(0).bytes(3000)], ids=["empty", "noise"])
def test_a_damaged_file_is_one_refused_record(suffix, content, save):
    with pytest.raises(RecordError, match=f"a.{suffix}: "):
        read(save(content, f"a.{suffix}"), 100)


def test_files_over_the_limits_are_refused_unread(save, tmp_path):
    huge = save("")
    with huge.open("r+b") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "u1", "fortran_order": False, "shape": (MAX_VALUES + 1,)}
    )
    many = save(header.getvalue(), "a.npy")
    with many.open("r+b") as file:
        file.truncate(header.tell() + MAX_VALUES + 1)
    paths = [huge, many, save("\n".join([",".join(["1.5"] * 2000)] * 300), "wide.csv")]
    for name in ("a.zip", "a.xlsx", "a.npz"):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("Accelerometer.csv", "1\n")
            archive.filelist[0].file_size = MAX_FILE_BYTES + 1
        paths.append(tmp_path / name)
    for path in paths:
        with pytest.raises(RecordError, match="the limit of"):
            read(path, 100)


def test_files_from_real_loggers(field_data):
    folder = field_data / "loggers"
    rows = list(csv.DictReader((folder / "expected.csv").read_text().splitlines()))
    assert len(rows) >= 18
    for row in rows:
        if row["fs_hz"]:
            record = read(folder / row["file"])
            assert len(record.channels) == int(row["channels"]), row
            assert record.fs == pytest.approx(float(row["fs_hz"]), rel=5e-4), row
            assert record.duration == pytest.approx(float(row["seconds"]), rel=5e-3, abs=1.5 / record.fs), row
        else:
            with pytest.raises(
                RecordError, match="is a frequency axis" if "spectrum" in row["file"] else "gap after"
            ):
                read(folder / row["file"])
