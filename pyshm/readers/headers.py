"""What a column's header says: its name, its unit and the kind of thing it holds."""

import re

from pyshm.readers.units import acceleration_factor, is_unit, seconds_in

_BRACKETED = re.compile(r"[(\[{<]\s*((?:[^()\[\]{}<>]|\([^()]*\))*?)\s*[)\]}>]")
_TRAILING = re.compile(r"(.*?\S)(?:\s+in\s+|\s*/\s*|\s*,\s*|[\s_]+)(?=\S)")
_ACCELERATION = r"(?:a[ck]+el[a-zéóçã]*|accl|acc|beschleunigung|versnelling|gforce|vib(?:ration)?)"
_AXIS = re.compile(
    rf"(?:(?:linear|user|raw|total|lin)*{_ACCELERATION}(?:lin[a-z]*?)?|a|gf|raw|axis|ch|channel)?"
    rf"([xyz])(?:axis|achse|dir(?:ection)?)?(?:{_ACCELERATION}|raw|out|val(?:ue)?|data)?"
)
_TIME = re.compile(
    r"time|zeit|tiempo|temps(?!e)|tempo|tijd|czas|elapsed|date|datum|epoch|stamp|clock|время|时间|時間"
    r"|^(?:t|ts|utc|xvalue)$"
)
_INTERVAL = re.compile(r"delta|^dt|diff|interval|period|step|since(?:last|prev)|zone|duration")
_COUNTER = re.compile(
    r"(?:sample|packet|frame|row|scan|seq|sequence|record|line|point)?s?"
    r"(?:n|no|nr|num|number|i|id|idx|index|count|counter|cnt)?|unnamed\d+"
)
_DERIVED = re.compile(r"absol|^abs|abs$|magnitude|norm$|total|resultant|rms|vectorsum|betrag|^tgf$|^at$")
_OTHER_SENSOR = re.compile(
    r"gyr|rotat|angul|angle|magnet|^mag|quat|orient|^roll$|pitch|yaw|azimuth|gravity|temp|therm|humid|baro"
    r"|^lat|^lon|altitude|speed|bearing|heading|accura|gps|batt|status|flag|marker|label|event|comment"
)
_FREQUENCY = re.compile(r"freq|^f$|^hz$")


def compact(name: str) -> str:
    """A name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def split_unit(header: str) -> tuple[str, str | None]:
    """ "Time (s)", "z [g]", "t / ms" and "acc_z_mg" as name and unit."""
    header = header.strip().strip("'\"")
    for bracket in reversed(list(_BRACKETED.finditer(header))):
        if is_unit(bracket[1]) and (
            bracket.end() == len(header) or len(bracket[1]) > 1 or bracket[1] in "gsV"
        ):
            return (
                f"{header[: bracket.start()].strip(' _')} {header[bracket.end() :].strip()}".strip(),
                bracket[1],
            )
    at = 0
    while trailing := _TRAILING.match(header, at):
        name, unit, at = header[: trailing.end(1)], header[trailing.end() :], trailing.end()
        # Without brackets the name must bear the unit out, or "Channel G" would be in g.
        if acceleration_factor(unit.replace("_", "")) and (
            len(unit) > 1 or axis(name) or is_acceleration(name)
        ):
            return name, unit.replace("_", "")
        if seconds_in(unit) and _TIME.search(compact(name)):
            return name, unit
    return header, _implied_unit(compact(header))


def _implied_unit(name: str) -> str | None:
    if re.fullmatch(r"gf[xyz]|[xyz]?gforce[xyz]?", name):
        return "g"
    rest = re.sub(r"time|stamp|elapsed|epoch|unix|since|start|^ts?(?=.)", "", name)
    return rest if seconds_in(rest) and rest not in ("s", "h", "min") else None


def axis(name: str) -> str | None:
    """ "x", "y" or "z", if the name is that of an accelerometer's axis."""
    whole = _AXIS.fullmatch(compact(name))
    if whole:
        return whole[1]
    letters = re.findall(
        r"(?<![^\W_])[xyz](?![^\W_])|(?<=[a-z])[XYZ](?![a-z])|(?<![^\W_])[XYZ](?![^\W_])", name
    )
    return letters[0].lower() if len(letters) == 1 else None


def is_acceleration(name: str) -> bool:
    return bool(re.search(rf"{_ACCELERATION}|^a[xyz]\d*$", compact(name))) and "accura" not in compact(name)


def is_time(name: str, unit: str | None) -> bool:
    return bool(_TIME.search(compact(name)) or seconds_in(unit))


def is_interval(name: str) -> bool:
    return bool(_INTERVAL.search(compact(name)))


def is_counter(name: str) -> bool:
    return bool(_COUNTER.fullmatch(compact(name)))


def is_derived(name: str) -> bool:
    return bool(_DERIVED.search(compact(name))) and not axis(name)


def is_other_sensor(name: str) -> bool:
    if is_acceleration(name):
        return bool(re.search("angul|^gravity", compact(name)))
    return bool(_OTHER_SENSOR.search(compact(name)))


def is_frequency(name: str, unit: str | None) -> bool:
    return bool(_FREQUENCY.search(compact(name))) or compact(unit or "") in ("hz", "khz")
