"""What a column's header says: its name, its unit and the kind of thing it holds."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from unicodedata import normalize

from pyshm.errors import RecordError
from pyshm.readers.units import (
    acceleration_factor,
    angular_rate_factor,
    is_unit,
    plain,
    remembered,
    seconds_in,
)
from pyshm.record import compact

LONGEST = 500  # characters in a column's header

# Patterns compile on first use, so that reading a file without headers starts quickly. `_mentions` matches
# whole words. A stem between `.*` is in no other word, or is from a language that joins its words.
_WORD = r"[A-Z]+(?![^\W\d_A-Z])|[A-Z]?[^\W\d_A-Z]+|\d+"
_BRACKETED = r"[(\[{<]\s*((?:[^()\[\]{}<>]|\([^()]*\))*?)\s*[)\]}>]"
_TRAILING = r"(.*?\S)(?:\s+in\s+|\s*/\s*|\s*,\s*|[\s_]+)(?=\S)"
_ACCELERATION = r"(?:a[ck]+el[a-zéóçã]*|accl|acc|beschleunigung|versnelling|gforce|vib(?:ration)?|加速度)"
_AXIS = (
    rf"(?:(?:linear|user|raw|total|lin)*{_ACCELERATION}(?:lin[a-z]*?)?|ac?|gf|raw|axis|ch|channel)?"
    rf"([xyz])(?:axis|achse|dir(?:ection)?)?(?:{_ACCELERATION}|raw|out|val(?:ue)?|data)?"
)
_MEASURED = (
    rf"(?:free|lin|linear|user|raw|total|[xyz])?{_ACCELERATION}(?:s|[xyz]|lin|raw|data|mag|norm)?"
    r"|.*(?:a[ck]+[eé]l[eé]r|beschleunig|versnelling|vibrat|加速度).*"
)
_TIME = (
    r"(?:unix|utc|gps|local|sys|system|real|rel|abs|sample|date|up|run|elapsed|epoch|log)?time"
    r"(?:s|ms|us|ns|sec|secs|utc|code)?|.*(?:timestamp|elapsed|zeit|время|时间|時間).*"
    r"|tiempo|temps|tempo|tijd(?:stip)?|czas|date|(?:mess)?datum|epoch(?:ms)?|stamp|clock|ticks?"
)
_INTERVAL = (
    r"(?:time|t)?(?:delta|dt|diff|difference|interval|period|step|zone|duration)(?:time|t)?"
    r"|since(?:last|prev.*)"
)
_COUNTER = (
    r"(?:sample|packet|message|frame|row|scan|seq|sequence|record|line|point)?s?"
    r"(?:n|no|nr|num|number|i|id|idx|index|count|counter|cnt)?|unnamed\d+"
)
_DERIVED = r"absol.*|abs|magnitude|resultant|rms|vectorsum|.*betrag|tgf|acc(?:el)?(?:abs|mag|norm)"
_SUM = (
    rf"(?:.*{_ACCELERATION}|[ag]|vector)?(?:total|norm)(?:{_ACCELERATION}|[ag]|vector)?"  # not "Total span"
)
_FLAG = r"(?:valid|flags?|status|quality|accuracy|saturated|clipped|dt)$|covariance|timestamp"
_PROCESSED = (
    r"(?:free|lin(?:ear)?|user|gravity|earth|world|global)ac[ck].*|jerk|filtered|smoothed|bias|uncalibrated"
    r"|ac[ck](?:el(?:eration)?)?[xyz]?(?:linear|lin|filt|earth|world)[xyz]?"
)
_OTHER_MOTION = r".*(?:gyro|magnetic|magnetom).*|gyr[xyz]?|gy[xyz]|mag[xyz]"  # "G" may be gauss
_NO_TRANSLATION = r".*(?:rotation|angular).*|pedal"  # even beside the word "acceleration"
_GRAVITY = r"^gravity(?:[xyz]|acc|$)|(?<!including)(?<!with)gravity[xyz]$"
_OTHER_SENSOR = (
    r"angle[xyz]?|quat(?:ernion)?[wxyz]?|orient(?:ation)?|roll|pitch|yaw|azimuth|therm.*|humid.*|baro(?:met.*)?"
    r"|te?mp|latitude?|lat|longitude|lon|lng|altitude|.*speed|heading|accuracy|gps|v?batt(?:ery)?|status|flags?"
    r"|marker|label|event|comments?"
)
_GYROSCOPE = (
    r"(?:.*(?:gyr[a-z]*?|rotationrate|angular(?:rate|velocity))|w|gy)([xyz])(?:axis)?"
    r"|([xyz])(?:axis)?gyr[a-z]*"
)
_TEMPERATURE = (
    r".*temp[cfk]?|tmp[cf]?|temp(?:air|out|avg|mean|deg).*"
    r"|.*(?:temp[eé]rat|teplota|lämpö|hőmérs|s.cakl.k|suhu|темп|θερμοκρ|[温溫]度|[气気氣][温溫]|온도|기온).*"
)
_TEMPERATURE_IN_FULL = r"(?:air|deck|ambient|outside|surface|mean|avg)?temp(?:eratur[ea]?)?(?:deg)?[cfk]?"
# "t" alone is a time, and "T1" a period. TT_TU, TT_10 and TMK are the German weather service's.
_TEMPERATURE_SYMBOL = (
    r"T|TT_\w+|TMK"
    r"|(?i:t[\W_]*(?:deck|air|amb\w*|out\w*|ext|surf\w*|steel|concrete|asphalt|avg|mean|2m|deg[cf])\d*)"
)
_NOT_TEMPERATURE = r"flags?|quality|attributes|std|count|gradient"
_OTHER_TEMPERATURE = (
    r"dew.*|apparent.*|feel.*|wet(?:bulb)?|.*chill|t?(?:min|max)(?:imum|temp.*)?"
    r"|soil.*|cpu|board|chip|panel|ptemp"
)
_FREQUENCY = r".*freq.*|f|hz"

RATE = r"(?:fs|sr|rate|sampl(?:e|ing)?(?:rate|freq(?:uency)?))(?:hz)?"  # of a variable or a column

NOT_THE_AIR = 5  # a `temperature_rank` from here on is that of a dew point, a day's extreme or the like


def natural_key(name: str) -> str:
    """Sorts "f2" before "F10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold())


@remembered
def _mentions(name: str, pattern: str) -> bool:
    """Whether one to three words in a row, written together, fit the pattern."""
    words = [word.casefold() for word in re.findall(_WORD, name[:LONGEST])]
    phrases = ("".join(words[at : at + count]) for at in range(len(words)) for count in (1, 2, 3))
    return any(re.fullmatch(pattern, phrase) for phrase in phrases)


def is_name(text: str) -> bool:
    """Whether a line above a lone column names it, and is no title."""
    name, unit = split_unit(text)
    return bool(unit or re.fullmatch(r"\w[\w-]*", name) or axis(name[:LONGEST]))


@remembered
def split_unit(header: str) -> tuple[str, str | None]:
    """ "Time (s)", "z [g]", "t / ms" and "acc_z_mg" as name and unit."""
    header = normalize("NFKC", header).strip().strip("'\"")
    if not 0 < len(header) <= LONGEST:
        return header, None
    for bracket in reversed(list(re.finditer(_BRACKETED, header))):
        if is_unit(bracket[1]) and (
            bracket.end() == len(header) or len(bracket[1]) > 1 or bracket[1] in "gsV"
        ):
            return (
                f"{header[: bracket.start()].strip(' _')} {header[bracket.end() :].strip()}".strip(),
                bracket[1],
            )
    at = 0
    while trailing := re.compile(_TRAILING).match(header, at):
        name, unit, at = header[: trailing.end(1)], header[trailing.end() :], trailing.end()
        if unit.count(")") + unit.count("]") > unit.count("(") + unit.count("["):
            break  # "z (16 g)" may be a range or a scale
        # Without brackets the name must bear the unit out, or "Channel G" would be in g.
        if acceleration_factor(unit.replace("_", "")) and (
            len(unit) > 1 or axis(name) or is_acceleration(name)
        ):
            return name, unit.replace("_", "")
        if seconds_in(unit) and is_time(name):
            return name, unit
    return header, _implied_unit(compact(header))


def _implied_unit(name: str) -> str | None:
    if re.fullmatch(r"gf[xyz]|[xyz]?gforce[xyz]?", name):
        return "g"
    if name in ("mv", "uv", "mg", "gal"):
        return name
    rest = re.sub(r"time|stamp|elapsed|epoch|unix|since|start|^ts?(?=.)", "", name)
    # By itself, "NS" is north-south.
    return rest if seconds_in(rest) and rest not in ("s", "h", "min") and name != "ns" else None


@remembered
def axis(name: str) -> str | None:
    """ "x", "y" or "z", if the name is that of an accelerometer's axis."""
    if not name:
        return None
    whole = re.fullmatch(_AXIS, compact(name))
    if whole:
        return whole[1]
    letters = re.findall(
        r"(?<![^\W_])[xyz](?![^\W_])|(?<=[a-z])[XYZ](?![a-z])|(?<![^\W_])[XYZ](?![^\W_])", name
    )
    letters = letters or re.findall(rf"(?:{_ACCELERATION}|axis)([xyz])(?![a-z])", name.casefold())
    return letters[0].lower() if len(letters) == 1 else None


def gyroscope_axis(name: str, unit: str | None) -> str | None:
    """The axis, if the column is a gyroscope's."""
    if angular_rate_factor(unit):
        return axis(name) or next(iter(re.findall("[xyz]$", compact(name))), None)
    named = not acceleration_factor(unit) and re.fullmatch(_GYROSCOPE, compact(name))
    return named[1] or named[2] if named else None


@remembered
def temperature_rank(name: str, unit: str | None) -> int | None:
    """How surely a column is the temperature of the air or the deck, 0 being surest. None if it is none."""
    degrees = re.fullmatch(r"(?:°|deg(?:rees?)?)?(?:c|celsius|fahrenheit)|(?:°|deg)f", plain(unit or name))
    if (unit and not degrees and plain(unit) not in ("f", "k", "°", "deg")) or _mentions(
        name, _NOT_TEMPERATURE
    ):
        return None
    clues = (
        compact(name) == "temperature",
        re.fullmatch(_TEMPERATURE_IN_FULL, compact(name)),
        _mentions(name, _TEMPERATURE),
        re.fullmatch(_TEMPERATURE_SYMBOL, name),
        degrees and name.casefold() != "c",
    )
    rank = next((rank for rank, clue in enumerate(clues) if clue), None)
    return None if rank is None else rank + NOT_THE_AIR * _mentions(name, _OTHER_TEMPERATURE)


@remembered
def is_acceleration(name: str, unit: str | None = None) -> bool:
    named = _mentions(name, _MEASURED) or re.fullmatch(r"ac?[xyz]\d*", compact(name))
    return bool(acceleration_factor(unit) or named)


@remembered
def is_time(name: str, unit: str | None = None) -> bool:
    if unit:
        return bool(seconds_in(unit))
    return _mentions(name, _TIME) or compact(name) in ("t", "ts", "utc", "xvalue")


@remembered
def is_interval(name: str, unit: str | None) -> bool:
    """Whether a column holds lengths of time, such as each row's step."""
    alone = not unit and re.fullmatch(_INTERVAL, compact(name))
    return bool(alone or (is_time(name, unit) and _mentions(name, _INTERVAL)))


def has_odd_unit(name: str) -> bool:
    """Whether a name such as "Time (10 ms)" or "ticks" hints at a unit that was not understood."""
    return bool(re.search(r"(?i)tick|cycle|[(\[].*\d", name))


@remembered
def is_counter(name: str) -> bool:
    return not compact(name) or bool(re.fullmatch(_COUNTER, compact(name)))


@remembered
def is_derived(name: str, unit: str | None) -> bool:
    flag = not acceleration_factor(unit) and re.search(_FLAG, compact(name))
    summed = _mentions(name, _DERIVED) or re.fullmatch(_SUM, compact(name))
    return bool(flag or (summed and not axis(name)))


def is_processed(name: str) -> bool:
    """Whether an acceleration was worked out from the measured one, as by taking gravity away."""
    return _mentions(name, _PROCESSED)


def counts_packets(name: str) -> bool:
    return _mentions(name, "(?:packet|message).*")


@remembered
def is_other_sensor(name: str, unit: str | None = None) -> bool:
    turning = not acceleration_factor(unit) and _mentions(name, _NO_TRANSLATION)
    if turning or _mentions(name, _OTHER_MOTION) or re.search(_GRAVITY, compact(name)):
        return True
    alone = compact(name) in ("mag", "bearing", "year", "month", "day", "hour", "minute", "min")
    other = alone or _mentions(name, _OTHER_SENSOR) or temperature_rank(name, unit) is not None
    return other and not is_acceleration(name, unit)


def is_frequency(name: str, unit: str | None) -> bool:
    return _mentions(name, _FREQUENCY) or compact(unit or "") in ("hz", "khz")


def with_units(header: Sequence[str], unit_row: Sequence[str]) -> tuple[list[str], list[str | None]]:
    """The names and units of a header, with a row of units under it that may be blank."""
    if (longest := max(map(len, header), default=0)) > LONGEST:
        raise RecordError(f"a column's header has {longest:,} characters, over the limit of {LONGEST}")
    names, units = [], []
    for text, below in zip_longest(header, unit_row[: len(header)], fillvalue=""):
        name, unit = split_unit(text)
        below = re.sub(r"^[(\[](.*)[)\]]$", r"\1", below.strip())
        names.append(name)
        units.append(below if is_unit(below) else unit)
    return names, units
