"""An export folder, which remembers what was written there so that nothing else is ever overwritten."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from pyshm.files import write_atomically

MANIFEST = "pyshm-export.json"
_FORMAT = 2
# These cannot stay once they are no longer written: they would not compile, or would bring a second main.
_REMOVED_WHEN_UNUSED = ("shm_*.[ch]", "selftest.c", "*.cases.h")


@dataclass(frozen=True)
class ExportedModel:
    """A model in the folder."""

    given_name: str
    kind: str
    version: str  # of the core that it was exported for
    uses_vmd: bool = False  # since format 2


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.models: dict[str, ExportedModel] = {}
        self._written: dict[str, str] = {}
        if self._is_taken(MANIFEST):
            self._read_manifest()

    def _read_manifest(self) -> None:
        try:
            manifest = json.loads((self.path / MANIFEST).read_bytes())
            is_newer = manifest["format"] > _FORMAT
            if not is_newer:
                self._written = dict(manifest["files"])
                self.models = {stem: ExportedModel(**entry) for stem, entry in manifest["models"].items()}
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise ValueError(
                f"{self.path / MANIFEST} is damaged; restore it, or export into a new folder"
            ) from error
        if is_newer:
            raise ValueError(f"a newer pyshm wrote {self.path}; upgrade, or export into a new folder")
        self.models = {stem: entry for stem, entry in self.models.items() if self.holds(f"{stem}.c")}

    def add(self, stem: str, model: ExportedModel) -> None:
        """It replaces a model of the same name. Macros are in capitals, so case tells no two apart."""
        for other, entry in self.models.items():
            if other.upper() == stem.upper() and model.given_name not in (entry.given_name, other):
                clash = f"{model.given_name!r} would clash with {entry.given_name!r}"
                raise ValueError(f"in C, {clash} in {self.path}; choose another name")
        self.models[stem] = model

    def holds(self, name: str) -> bool:
        return name in self._written and self._is_taken(name)

    def update(
        self, files: Mapping[str, bytes], exact: Collection[str], optional: Collection[str]
    ) -> list[str]:
        """Writes `files`, or nothing if one of them would replace the user's work.

        An edited file stays where there is nothing new to write to it, unless it is one of `exact`. The
        user's version of an `optional` file always stays. Returns the names of those that stayed.
        """
        digests = {name: _digest(content) for name, content in files.items()}
        outdated = [name for name in files if self._digest_on_disk(name) != digests[name]]
        theirs = [name for name in outdated if self._is_taken(name) and not self._is_as_written(name)]
        kept = [
            name
            for name in theirs
            if name in optional or (self._written.get(name) == digests[name] and name not in exact)
        ]
        if blocking := [name for name in theirs if name not in kept]:
            raise FileExistsError(
                f"exporting would overwrite {', '.join(blocking)} in {self.path}, which you wrote or edited; "
                "nothing was changed: move the files away, or export into another folder"
            )

        for parent in {(self.path / name).parent for name in outdated}:
            parent.mkdir(parents=True, exist_ok=True)
        for name in outdated:
            if name not in kept:
                write_atomically(self.path / name, files[name])
        unused = {path.name for pattern in _REMOVED_WHEN_UNUSED for path in self.path.glob(pattern)}
        for name in sorted(unused.difference(files).intersection(self._written)):
            if self._is_as_written(name):
                (self.path / name).unlink()
            else:
                kept.append(name)
        self._written = {name: digest for name, digest in self._written.items() if self.holds(name)} | digests
        models = {stem: asdict(entry) for stem, entry in self.models.items()}
        manifest = {"format": _FORMAT, "models": models, "files": self._written}
        write_atomically(
            self.path / MANIFEST, json.dumps(manifest, indent=1, sort_keys=True).encode() + b"\n"
        )
        return kept

    def _is_taken(self, name: str) -> bool:
        return (self.path / name).is_symlink() or (self.path / name).exists()

    def _is_as_written(self, name: str) -> bool:
        is_link = (self.path / name).is_symlink()
        return name in self._written and not is_link and self._digest_on_disk(name) == self._written[name]

    def _digest_on_disk(self, name: str) -> str | None:
        return _digest((self.path / name).read_bytes()) if (self.path / name).is_file() else None


def _digest(content: bytes) -> str:
    """Git may change the line ends, which is no edit."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
