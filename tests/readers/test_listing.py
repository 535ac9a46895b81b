from datetime import datetime, timezone

import numpy as np
import openpyxl
import pytest

from pyshm import RecordError
from pyshm.readers.listing import read_listing, write_listing
from pyshm.readers.table import is_table, read_table

LISTING = """file,label,time,speed,temperature,fs,bridge,load
a/1.csv,healthy,2024-03-01T10:00:00,10,-5,1024,7,0.5
a/2.csv,healthy,2024-03-14T11:30:00,12.5,,1024,7,1.5
b/1.csv,damaged,2024-04-02T09:00:00,15,20,2000,7,2.5
"""
TABLE = """date,f1 (Hz),f2 (Hz),damping1,deck temp
2024-03-01,2.45,4.81,0.02,-5
2024-03-14,2.4412,,0.02,
2024-04-02,2.43,4.79,0.03,20
"""


def redate(pattern):
    def change(text):
        for day in (datetime(2024, 3, 1), datetime(2024, 3, 14), datetime(2024, 4, 2)):
            text = text.replace(f"{day:%Y-%m-%d}T", f"{day:{pattern}} ").replace(
                f"{day:%Y-%m-%d}", f"{day:{pattern}}"
            )
        return text

    return change


def in_fahrenheit(text):
    text = text.replace("temperature", "Temp (°F)").replace("deck temp", "temp_f")
    return text.replace(",-5", ",23").replace(",20,", ",68,").replace(",20\n", ",68\n")


SPELLINGS = {
    "clean": lambda text: text,
    "german": lambda text: text.replace(",", ";").replace(".", ",").replace(",csv", ".csv"),
    "tabs": lambda text: text.replace(",", "\t").replace("\n", "\r\n"),
    "titles": lambda text: "\ufeffSpring survey\nExported,2024-05-01\n\n" + text,
    "header case": lambda text: text.partition("\n")[0].upper() + "\n" + text.partition("\n")[2],
    "foot": lambda text: text + "\nTotal,,,37.5\n,,,\n",
    "reversed": lambda text: "\n".join(",".join(line.split(",")[::-1]) for line in text.splitlines()),
    "backslashes": lambda text: text.replace("/", "\\"),
    "day first": redate("%d/%m/%Y"),
    "month first": redate("%m/%d/%y"),
    "month names": redate("%d %b %Y"),
    "fahrenheit": in_fahrenheit,
    "km/h": lambda text: (
        text.replace("speed", "speed_kmh")
        .replace(",10,", ",36,")
        .replace("12.5", "45")
        .replace(",15,", ",54,")
    ),
    "label case": lambda text: text.replace("2.csv,healthy", "2.csv, Healthy."),
}


def as_workbook(text, path):
    def typed(cell):
        for kind in (float, datetime.fromisoformat):
            try:
                return kind(cell)
            except ValueError:
                continue
        return cell or None

    workbook = openpyxl.Workbook()
    for line in ["Spring survey", "", *text.splitlines()]:
        workbook.active.append([typed(cell) for cell in line.split(",")])
    workbook.save(path)
    return path


@pytest.fixture(params=[*SPELLINGS, "workbook"])
def spelt(request, save, tmp_path):
    if request.param == "workbook":
        return lambda text: as_workbook(text, tmp_path / "sheet.xlsx")
    return lambda text: save(SPELLINGS[request.param](text), "sheet.csv")


def test_a_listing_reads_the_same_however_it_is_saved(spelt, tmp_path):
    path = spelt(LISTING)
    listing = read_listing(path)
    assert not is_table(path)
    assert listing.paths == (tmp_path / "a/1.csv", tmp_path / "a/2.csv", tmp_path / "b/1.csv")
    assert listing.labels == ("healthy", "healthy", "damaged")
    assert listing.times[1] == datetime(2024, 3, 14, 11, 30)
    assert listing.days == ("2024-03-01", "2024-03-14", "2024-04-02")
    assert (listing.rates, listing.text) == ((1024, 1024, 2000), {"bridge": ("7", "7", "7")})
    expected = {"speed": [10, 12.5, 15], "temperature": [-5, np.nan, 20], "load": [0.5, 1.5, 2.5]}
    assert listing.conditions.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(listing.conditions[name], values)


def test_a_frequency_table_reads_the_same_however_it_is_saved(spelt):
    path = spelt(TABLE)
    table = read_table(path)
    assert is_table(path)
    np.testing.assert_array_equal(table.frequencies, [[2.45, 4.81], [2.4412, np.nan], [2.43, 4.79]])
    np.testing.assert_allclose(table.temperatures, [-5, np.nan, 20])
    assert table.times == (datetime(2024, 3, 1), datetime(2024, 3, 14), datetime(2024, 4, 2))


@pytest.mark.parametrize("header", ["T", "T_deck", "degC", "°C", "Température", "Lufttemperatur", "温度"])
def test_headers_of_a_temperature(header, save):
    table = read_table(save(f"bending,{header}\n2.45,4.5\n2.44,6.5\n"))
    assert (table.names, table.temperatures.tolist()) == (("bending",), [4.5, 6.5])


def test_tables_with_other_headers(save, table):
    named = save("day,bending,torsion,wind\n2024-03-01,2.45,4.81,3\n2024-03-02,2.44,4.8,5\n")
    assert is_table(named)
    assert read_table(named).names == ("bending", "torsion")
    wide = read_table(
        save("n,f1,damping,temp,T_deck,Wind,state,note\n1,2.4,0.02,5,6,3,0,a\n2,2.5,0.02,6,7,,1,b\n")
    )
    np.testing.assert_equal(wide.conditions, {"t_deck": [6, 7], "wind": [3, np.nan]})
    elapsed = read_table(save("time,f10,f2\n0,9.45,4.81\n1,9.44,4.8\n"))
    assert (elapsed.names, elapsed.times) == (("f2", "f10"), None)
    assert read_table(save("Span 2\n2.45 4.81\n2.44 4.8\n2.4 4.7\n")).frequencies.shape == (3, 2)
    assert not is_table(
        save(table("Sampling frequency,200\ntime,z", "2024-05-17 10:{minute:02}:{second:06.3f},{z}"))
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LISTING.replace("12.5", "about 12"), "row 3, column 'speed': 'about 12' is not a number"),
        (LISTING.replace("2024-03-14T", "soon "), "row 3, column 'time'.*not a date"),
        (LISTING.replace("11:30:00", "11:30:00Z"), "give every time a zone"),
        (redate("%d/%m/%Y")(LISTING).replace("14/", "04/"), "day or the month first"),
        (LISTING.replace("a/2", "a/1"), "also in row 2"),
        (LISTING.replace("12.5", "12,5"), "row 3 has more cells"),
        (LISTING.replace("2000", "0"), "not a sampling rate"),
        (LISTING.partition("\n")[2], "needs a header row"),
        (LISTING.partition("\n")[0], "no rows"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_a_faulty_listing_is_refused_with_the_cause(text, cause, save):
    with pytest.raises(RecordError, match=cause):
        read_listing(save(text))


def test_folders(save, tmp_path):
    for name in (
        "ok/10.csv",
        "ok/2.CSV",
        "ok/.hidden.csv",
        "ok/photo.jpg",
        "bad/may/1.npy",
        "bad/phone/Raw Data.csv",
    ):
        save("1\n2\n", f"data/{name}")
    save("notes", "data/README.txt")
    listing = read_listing(tmp_path / "data")
    assert [path.name for path in listing.paths] == ["phone", "1.npy", "2.CSV", "10.csv"]
    assert listing.labels == ("bad", "bad", "ok", "ok")
    assert read_listing(tmp_path / "data/ok").labels is None
    assert (
        len(read_listing(tmp_path / "data/bad/phone")) == len(read_listing(tmp_path / "data/ok/10.csv")) == 1
    )
    save("1\n2\n", "data/bad/phone/Raw Data (1).csv")
    assert len(read_listing(tmp_path / "data/bad/phone")) == 2
    stray = save("1\n2\n", "data/stray.csv")
    assert read_listing(tmp_path / "data").labels[:2] == ("", "bad")
    stray.write_text("file,speed\nok/10.csv,9\nbad/may/1.npy,8\n")
    assert read_listing(tmp_path / "data").labels == ("ok", "bad")


def test_no_file_is_passed_over_in_silence(save, tmp_path):
    for name in ("1.csv", "2.csv", "3.log", "new/4.csv", "photo.jpg", "bridge.shm", "bridge.state"):
        save("1\n2\n", f"data/{name}")
    assert [path.name for path in read_listing(tmp_path / "data").unlisted] == ["3.log"]
    save("file\n./1.csv\n", "data/list.csv")
    assert [path.name for path in read_listing(tmp_path / "data").unlisted] == ["2.csv", "3.log", "4.csv"]
    assert read_listing(save("1\n2\n", "own/1.acc").parent).paths == (tmp_path / "own/1.acc",)


def test_listings_in_subfolders_keep_their_columns(save, tmp_path):
    save("file,bridge,speed\nMill/1.npz,Mill,9\nFord/1.npz,Ford,8\n", "fleet/van1/crossings.csv")
    save("file,bridge,time\nMill/2.npz,Mill,2025-03-01 10:00\n", "fleet/van1/crossings_2.csv")
    save("file,speed\n1.npz,7\n", "fleet/van2/crossings.csv")
    listing = read_listing(tmp_path / "fleet")
    assert (listing.labels, listing.days) == (("van1",) * 3 + ("van2",), (None, None, "2025-03-01", None))
    assert listing.text == {"bridge": ("Mill", "Ford", "Mill", "")}
    np.testing.assert_array_equal(listing.conditions["speed"], [9, 8, np.nan, 7])
    part = listing.take([3, 1])
    assert (part.labels, part.conditions["speed"].tolist()) == (("van2", "van1"), [7, 8])


@pytest.mark.parametrize(
    ("place", "label"),
    [
        *((name, None) for name in ("2025-03-{}", "202503{}", "2025_03_{}", "{}.03.2025", "2025/03/{}")),
        *((name, "wet") for name in ("2025-03-{} wet", "wet/2025-03-{}", "2025-03-{}/wet")),
        ("2025-03-{}_10-30-00", None),
    ],
)
def test_folders_named_as_dates_are_days(place, label, save, tmp_path):
    for day in (13, 14):
        save("1\n2\n", f"data/{place.format(day)}/1.csv")
    listing = read_listing(tmp_path / "data")
    assert (listing.days, listing.labels) == (("2025-03-13", "2025-03-14"), label and (label, label))


def test_a_record_that_names_its_own_file_is_no_listing(save, table):
    path = save(table("File,run7.csv\nPath,C:/logs\ntime,z", "{t},{z}"))
    assert read_listing(path).paths == (path,)


def test_a_written_listing_reads_back_and_holds_no_formula(tmp_path):
    bridges = ("=1+1", "-north", 'Pont "A", 2; b', "'@x", "Brücke\nSüd")
    time = datetime(2024, 5, 17, 10, tzinfo=timezone.utc)
    rows = [
        {
            "file": f"{i}.npz",
            "label": None,
            "bridge": name,
            "time": time,
            "speed": np.float64(12.345),
            "temperature": -3,
        }
        for i, name in enumerate(bridges)
    ]
    write_listing(tmp_path / "listing.csv", rows)
    assert ",'=1+1," in (tmp_path / "listing.csv").read_text("utf-8")
    listing = read_listing(tmp_path)
    assert (listing.text["bridge"], listing.labels, listing.times[0]) == (bridges, None, time)
    assert (listing.conditions["speed"][0], listing.conditions["temperature"][0]) == (12.345, -3)


def test_spaces_between_decimal_commas_part_the_columns(tmp_path):
    (tmp_path / "modes.txt").write_text("f1 f2\n2,9926 8,9968\n3,0162 9,0037\n3,0025 8,9683\n")
    assert read_table(tmp_path / "modes.txt").frequencies[0].tolist() == [2.9926, 8.9968]


@pytest.mark.parametrize("row", ["2024-03-01 10:00 {}.csv", "pass {} a.csv", "2024-03-01 {}.csv"])
@pytest.mark.parametrize(("header", "rest"), [("file", ""), ("file,label", ",as built")])
def test_spaces_in_names_part_nothing(tmp_path, row, header, rest):
    names = [row.format(number) for number in range(3)]
    (tmp_path / "list.csv").write_text("\n".join([header, *(name + rest for name in names)]))
    assert [path.name for path in read_listing(tmp_path / "list.csv").paths] == names


def test_nines_are_no_temperature_and_feet_are_no_metres(save):
    listed = read_listing(save("file,temperature,speed (ft/s)\na.npy,-999,50\nb.npy,8,50\n")).conditions
    np.testing.assert_allclose([listed["temperature"], listed["speed"]], [[np.nan, 8], [15.24, 15.24]])
    np.testing.assert_array_equal(read_table(save("f1,temp\n2.1,-99.9\n2.2,8\n")).temperatures, [np.nan, 8])


@pytest.mark.parametrize("plain_rows", [0, 9000])
def test_a_code_page_is_noticed_wherever_it_first_matters(plain_rows, save):
    rows = "".join(f"{row}.npy,Mill Brook\n" for row in range(plain_rows))
    listing = read_listing(save(f"file,bridge\n{rows}a.npy,M\u00fchlbach\n".encode("cp1252")))
    assert listing.text["bridge"][-1] == "M\u00fchlbach"


def test_a_degree_sign_from_windows_keeps_its_unit(save):
    table = read_table(save("f1,temperature (\u00b0F)\n2.1,41\n2.2,50\n".encode("cp1252")))
    np.testing.assert_allclose(table.temperatures, [5, 10])
