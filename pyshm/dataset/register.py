"""Which bridge a row is about. A structure number settles it, and a name stands in where there is none."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pyshm.readers.bridges import MappedBridge, id_key, name_key


class KnownBridge(NamedTuple):
    name: str  # today's, and no other bridge's
    id: str
    mapped: MappedBridge | None = None


class Register:
    """The map's bridges, and the others that `mentions` name: a name and an id each, the earliest first."""

    def __init__(self, mapped: Sequence[MappedBridge] = (), mentions: Iterable[tuple[str, str]] = ()) -> None:
        self.bridges = [KnownBridge(bridge.name, bridge.id, bridge) for bridge in mapped]
        former = {old: at for at, bridge in enumerate(mapped) for old in bridge.formerly}
        self._ids = {id_key(old): at for old, at in former.items()}
        self._ids |= {id_key(bridge.id): at for at, bridge in enumerate(mapped) if bridge.id}
        self._names = {name_key(old): at for old, at in former.items()}
        self._names |= {name_key(bridge.name): at for at, bridge in enumerate(mapped)}
        self._places: dict[tuple[str, str], int] = {}

        mentions = list(mentions)
        # Rows without a number are older than those with one, so a name goes to the first number it had.
        first_numbered: dict[str, int] = {}
        for name, number in filter(lambda mention: mention[1], dict.fromkeys(mentions)):
            at = self._ids.get(id_key(number), self._unnumbered(name))
            at = self._places[name, number] = self._ids[id_key(number)] = self._or_new(at, name, number)
            first_numbered.setdefault(name_key(name), at)
        # A name that the map has passed from one bridge to another is the former holder's, in such rows.
        held = {name_key(old): at for old, at in former.items() if mapped[at].id}
        self._names = self._names | held | first_numbered
        for name, number in filter(lambda mention: not mention[1], dict.fromkeys(mentions)):
            at = self._or_new(self.find(name), name, "")
            self._places[name, number] = self._names[name_key(name)] = at

        taken = {name_key(bridge.name) for bridge in mapped}
        named = set(range(len(mapped)))
        for name, number in dict.fromkeys(reversed(mentions)):
            if (at := self._places[name, number]) not in named:
                own = self.bridges[at].id
                name = f"{name} ({own})" if name_key(name) in taken else name
                self.bridges[at] = KnownBridge(name, own)
                taken.add(name_key(name))
                named.add(at)
        self._names |= {name_key(bridge.name): at for at, bridge in enumerate(self.bridges)}

    def of(self, name: str, number: str) -> KnownBridge:
        """For one of the mentions."""
        return self.bridges[self._places[name, number]]

    def find(self, text: str) -> int | None:
        """The place in `bridges` of what someone typed: a name, a former name or a structure number."""
        return self._names.get(name_key(text), self._ids.get(id_key(text)) if text else None)

    def _unnumbered(self, name: str) -> int | None:
        """A bridge with another number is another bridge, such as one that was built in its place."""
        at = self._names.get(name_key(name))
        return None if at is None or self.bridges[at].id else at

    def _or_new(self, at: int | None, name: str, number: str) -> int:
        if at is not None:
            return at
        self.bridges.append(KnownBridge(name, number))
        return len(self.bridges) - 1
