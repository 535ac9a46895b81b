"""What is new: how one list differs from an earlier one. A monitor uses it too, on NumPy alone."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from pyshm.results import Status

NewsKind = Literal["alarm", "lapsed", "silent"]


class Standing(NamedTuple):
    """As much of a bridge's verdict as can be news."""

    status: Status = "inconclusive"
    supports: Status = "inconclusive"
    spans: Status = "inconclusive"
    stale: bool = False  # it was watched, and is no longer seen
    episode: str = ""  # an ISO date, or nothing, that grows from one alarm to the next

    def news_after(self, before: "Standing") -> NewsKind | None:
        pairs = list(zip(self[:3], before[:3], strict=True))
        if self.status == "changed":
            spread = any(now == "changed" != then for now, then in pairs)
            return "alarm" if spread or self.episode > before.episode else None
        lost = ("inconclusive", "unchanged") in pairs and self.status != "unchanged"
        return "lapsed" if lost or self.stale > before.stale else None

    def differs_from(self, before: "Standing") -> bool:
        return self[:3] != before[:3] or bool(self.news_after(before))


class Edition(NamedTuple):
    """One list, as it is remembered."""

    standings: Mapping[str, Standing]  # by each bridge's key
    silent: frozenset[str] = frozenset()


class Silence(NamedTuple):
    """A van or a logger from which nothing has come lately."""

    name: str
    reason: str


class Entered(NamedTuple):
    """A bridge in a list."""

    key: str
    name: str
    standing: Standing
    reason: str


class News(NamedTuple):
    kind: NewsKind
    name: str
    reason: str
    key: str = ""  # of a bridge


def edition_of(bridges: Iterable[Entered], silent: Iterable[Silence]) -> Edition:
    return Edition({one.key: one.standing for one in bridges}, frozenset(one.name for one in silent))


def news_of(bridges: Iterable[Entered], silent: Iterable[Silence], before: Edition) -> Iterator[News]:
    for key, name, standing, reason in bridges:
        if kind := standing.news_after(before.standings.get(key, Standing())):
            yield News(kind, name, reason, key)
    yield from (News("silent", one.name, one.reason) for one in silent if one.name not in before.silent)


def headline(news: Iterable[News]) -> str:
    kinds = [one.kind for one in news]
    words = {"alarm": "new alarm" + "s" * (kinds.count("alarm") > 1), "silent": "gone silent"}
    counts = [f"{kinds.count(kind):,} {words.get(kind, kind)}" for kind in sorted(set(kinds))]
    return ", ".join(counts) or "Nothing new"
