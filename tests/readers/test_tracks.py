import json
import math
from datetime import datetime, timezone
from functools import reduce
from operator import xor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyshm.readers.tracks import parse_fix, read_track
from pyshm.signal.stream import Fix
from pyshm.simulate.drive import rmc_sentence

NOON = datetime(2026, 5, 4, 12, tzinfo=timezone.utc).timestamp()
FIXES = [Fix(NOON + second, -33.5 + second * 1e-4, -70.25, 12.0) for second in range(3)]


def sentence(body):
    return f"${body}*{reduce(xor, body.encode()):02X}"


@pytest.mark.parametrize(
    "line",
    [
        "$GPRMC,,V,,,,,,,,,,N*53",
        sentence("GPRMC,120000,V,3330.0,S,07015.0,W,10,,040526,,,N"),
        sentence("GPRMC,120000,A,3330.0,S,07015.0,W,10,,040526,,,E"),
        sentence("GPRMC,120000,A,3330.0,S,07015.0,W,10,,040526,,,S"),
        '{"class":"TPV","mode":3,"status":5,"time":"2026-05-04T12:00:00.000Z","lat":1,"lon":2}',
        '{"class":"TPV","mode":3,"status":8,"time":"2026-05-04T12:00:00.000Z","lat":1,"lon":2}',
        sentence("GPRMC,120000,A,0000.0,N,00000.0,E,0,,040526,,,A"),
        sentence("GPRMC,120000,A,3330.0,S,07015.0,W,10,,040526,,,A").replace("3330", "3331"),
        "$GPRMC,120000,A,3330.0,S,07015.0,W,10,,0405",
        '{"class":"TPV","mode":1}',
        '{"class":"TPV","mode":3}',
        '{"class":"TPV","mode":1,"time":"2026-05-04T12:00:00.000Z","lat":1,"lon":2}',
        '{"class":"SKY","satellites":[]}',
    ],
)
def test_no_fix_is_no_position(line):
    assert parse_fix(line) is None


def test_long_sentence_from_a_gn_talker():
    line = sentence("GNRMC,120000.250,A,3330.00000000,S,07015.00000000,W,10.000,123.45,040526,1.2,E,D,V")
    line = sentence(line[1:-3].replace("10.000", "10.000" + "0" * (86 - len(line))))
    assert len(line) == 86
    assert parse_fix(line) == (NOON + 0.25, -33.5, -70.25, pytest.approx(5.1444, abs=1e-4))


def test_sentence_within_a_phone_apps_line():
    assert parse_fix(f"NMEA,{rmc_sentence(FIXES[0]).strip()},1777896000123")[:3] == FIXES[0][:3]


def test_gpsd_speed_is_in_metres_a_second_and_optional():
    report = {"class": "TPV", "mode": 2, "time": "2026-05-04T12:00:00.000Z", "lat": -33.5, "lon": -70.25}
    assert math.isnan(parse_fix(json.dumps(report)).speed)
    assert parse_fix(json.dumps({**report, "speed": 12})) == FIXES[0]


@given(st.sampled_from(["", "$GPRMC,", '{"class":"TPV","mode":3,']), st.text('0123456789,.AN*{}"einf'))
def test_noise_on_the_line_never_raises(head, tail):
    assert parse_fix(head + tail) is None


def gpx():
    points = "".join(
        f'<trkpt lat="{fix.latitude}" lon="{fix.longitude}"><time>2026-05-04T14:00:0{second}+02:00</time>'
        f'<extensions><g:speed xmlns:g="urn:g">{fix.speed}</g:speed></extensions></trkpt>'
        for second, fix in enumerate(FIXES)
    )
    track = f'<wpt lat="1" lon="1"/><trk><trkseg>{points}</trkseg></trk>'
    return f'<gpx xmlns="http://www.topografix.com/GPX/1/1">{track}</gpx>'


TRACKS = {
    "a.gpx": gpx(),
    "a.txt": "$GPRMC,,V,,,,,,,,,,N*53\r\n" + "".join(map(rmc_sentence, reversed(FIXES))),
    "a.json": "\n".join(
        json.dumps(
            {
                "class": "TPV",
                "mode": 3,
                "time": f"2026-05-04T12:00:0{second}.000Z",
                "lat": fix.latitude,
                "lon": fix.longitude,
                "speed": 12,
            }
        )
        for second, fix in enumerate(FIXES)
    ),
    "gga.txt": "\n".join(
        [
            sentence("GPGGA,115959,3330.5,S,07015.0,W,6,09,0.9,30,M,47,M,,"),
            *(
                sentence(f"GPGGA,12000{s},33{30 - s * 0.006:.3f},S,07015.0,W,1,09,0.9,,,,,,")
                for s in range(3)
            ),
            sentence("GPZDA,120003,04,05,2026,00,00"),
        ]
    ),
    "logger.csv": "DATE,TIME,VALID,LATITUDE,N/S,LONGITUDE,E/W,SPEED\n260504,115959,NO FIX,1,N,1,E,0 km/h\n"
    + "".join(f"260504,12000{s},SPS,{-fix.latitude},S,70.25,W,43.2 km/h\n" for s, fix in enumerate(FIXES)),
    "Location.csv": "time,seconds_elapsed,speed,longitude,latitude\n"
    + "".join(
        f"{int(fix.time) * 10**9},{fix.time - NOON},12,{fix.longitude},{fix.latitude}\n" for fix in FIXES
    ),
}


@pytest.mark.parametrize("name", TRACKS)
def test_every_kind_of_track_file_gives_the_same_fixes(tmp_path, name):
    (tmp_path / name).write_text(TRACKS[name])
    track = read_track(tmp_path / name)
    assert track.dated
    np.testing.assert_allclose(track.fixes[:, :3], np.array(FIXES)[:, :3], rtol=0, atol=1e-6)
    np.testing.assert_allclose(track.fixes[:, 3], np.nan if name == "gga.txt" else 12, atol=1e-3)


@pytest.mark.parametrize(
    ("stated", "speed"), [(11.1, 11.1), (40, 11.11), (24.8, 11.09), (21.6, 11.11), (111, np.nan)]
)
def test_the_positions_settle_the_unit_of_the_speeds(tmp_path, stated, speed):
    rows = "".join(f"{second},{50 + second * 1e-4:.6f},8,{stated}\n" for second in range(30))
    (tmp_path / "a.csv").write_text("time (s),lat,lon,speed\n" + rows)
    np.testing.assert_allclose(read_track(tmp_path / "a.csv").fixes[:, 3], speed, atol=0.01)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.gpx", gpx().replace("time>", "desc>"), "no track points with times"),
        ("a.gpx", gpx()[:-20], "not valid GPX"),
        ("a.nmea", "$GPRMC,,V,,,,,,,,,,N*53\n" * 5, "no RMC sentences"),
    ],
)
def test_a_file_without_a_track_says_why(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        read_track(tmp_path / name)


@pytest.mark.parametrize("step", [1, 5])
@pytest.mark.parametrize(("zero", "seconds_in_unit"), [(0, 1), (25_569, 86_400)], ids=["1970", "spreadsheet"])
def test_times_that_are_numbers_date_a_track(tmp_path, step, zero, seconds_in_unit):
    times = NOON + step * np.arange(20)
    rows = "".join(f"{zero + time / seconds_in_unit:.10f},{50 + i / 1e4},8\n" for i, time in enumerate(times))
    (tmp_path / "a.csv").write_text("time,lat,lon\n" + rows)
    track = read_track(tmp_path / "a.csv")
    assert track.dated
    np.testing.assert_allclose(track.fixes[:, 0], times, rtol=0, atol=1e-3)
