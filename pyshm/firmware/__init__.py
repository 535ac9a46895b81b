"""Writes a model as a self-contained C folder, with a self-test for the target."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import files
from pathlib import Path
from typing import Any

import jinja2

from pyshm import __version__
from pyshm._native.monitor import STATE_BYTES
from pyshm.dataset.table import entries_at
from pyshm.errors import naming
from pyshm.files import FilePath, locked
from pyshm.firmware import c_text
from pyshm.firmware.classifier_cases import classifier_cases
from pyshm.firmware.folder import ExportedModel, Folder
from pyshm.firmware.selftest import monitor_cases
from pyshm.model.classifier import Classifier
from pyshm.model.container import ModelFile
from pyshm.model.features import VmdFeatures
from pyshm.model.monitor_model import MonitorModel
from pyshm.record import Floats

Model = Classifier | MonitorModel

_PACKAGE = Path(__file__).resolve().parents[1]
_INSTALLED = (_PACKAGE / "csrc").is_dir()  # or else a checkout
CORE = (_PACKAGE if _INSTALLED else _PACKAGE.parent) / "csrc"

# On a Cortex-M, with the caller's results and the C library's own variables.
_CLASSIFIER_STACK, _MONITOR_STACK = 3072, 6144

_CASES = "selftest/{}.cases.h"

_VMD_MODELS = b"#define SHM_VMD_MODELS "
_REFERENCE = re.compile(rb'^#(?:include|define SHM_KERNELS) "(shm\w*)\.h"', re.MULTILINE)


@dataclass(frozen=True)
class Exported:
    folder: Path
    name: str  # the stem of the model's files, symbols and macros
    ram_bytes: int  # all that it takes, but for the record of a monitor that does not stream
    workspace_bytes: int  # a part of that, as the next two are
    stack_bytes: int
    history_bytes: int  # which a monitor needs only for dated records
    streams: bool  # it takes a record in pieces
    model_bytes: int
    selftest_cases: int
    selftest_bytes: int  # of stored inputs and results, which only selftest.c holds
    kept: tuple[str, ...]  # files that the user wrote or edited, and that were left as they are
    outdated: tuple[str, ...]  # models from another version of the core, which no longer compile


def export_c(model: Model, folder: FilePath, name: str = "bridge", inputs: Any = None) -> Exported:
    """Write a loaded model as C, beside any others in `folder`. A model of the same name is replaced.

    `inputs` is a batch that the model takes, for the self-test to store. By default they are made up.
    """
    if not isinstance(model, Model):
        raise ValueError("export_c takes a loaded model; save yours with pyshm.export, then pyshm.load it")
    stem, path, content = c_text.identifier(name), Path(folder), _for_flash(model.file)
    cases = classifier_cases(model, inputs) if isinstance(model, Classifier) else monitor_cases(model, inputs)
    if path.is_file():
        raise ValueError(f"{path} is a file; name a folder to export into")
    path.mkdir(parents=True, exist_ok=True)
    uses_vmd = isinstance(model, Classifier) and isinstance(model.features, VmdFeatures)
    with locked(path):  # a parallel build may export several models at once
        target = Folder(path)
        target.add(stem, ExportedModel(name, model.describe()["kind"], __version__, uses_vmd))
        own, about = _model_files(model, content, stem, cases), _about_files(target.models)
        tested = [other for other in target.models if other == stem or target.holds(_CASES.format(other))]
        kept = target.update(_shared_files(target.models, tested) | own | about, exact=own, optional=about)

    stored = sum(4 * x.size for case in cases for x in vars(case).values() if getattr(x, "ndim", 0))
    outdated = tuple(other for other, entry in target.models.items() if entry.version != __version__)
    sizes = len(content), len(cases), stored
    return Exported(path, stem, *_memory(model), *sizes, tuple(kept), outdated)


def _memory(model: Model) -> tuple[int, int, int, int, bool]:
    """The fields of `Exported` from `ram_bytes` to `streams`."""
    if isinstance(model, Classifier):
        parts = model.workspace_bytes, _CLASSIFIER_STACK, 0
        return sum(parts), *parts, model.sensor is not None
    parts = model.workspace_bytes, _MONITOR_STACK, model.history_bytes
    return sum(parts) + STATE_BYTES, *parts, bool(model.tracker and model.tracker.modes.steps)


def read_inputs(model: Model, paths: Sequence[FilePath], reading: Mapping[str, Any]) -> list[Floats]:
    """Recorded files as `inputs`: at the model's rate, and accepted by it."""
    if model.sensor is None:
        raise ValueError("the model takes rows of numbers, not records; leave its self-test's inputs out")
    records = []
    for entry in entries_at(paths, reading)[0]:
        record = entry.read()
        with naming(entry.name):
            records.append(model.sensor.screened(model.sensor.admit(record, model.band)))
            model.assess(records[-1:])  # so that a refusal names the file
    return records


def _for_flash(file: ModelFile) -> bytes:
    """Without a baseline's own measurements, which the core never reads."""
    sections = file.sections()
    return file.bytes if sections.pop("BASE", None) is None else ModelFile.pack(file.kind, sections).bytes


def _model_files(model: Model, content: bytes, stem: str, cases: Sequence[Any]) -> dict[str, bytes]:
    about = model.describe()
    values = {"model": model, "about": about, "name": stem, "NAME": stem.upper(), "cases": cases}
    return {
        f"{stem}.h": _render("model.h", **values),
        f"{stem}.c": _render("model.c", content=content, **values),
        _CASES.format(stem): _render(f"{about['kind']}_cases.h", **values),
    }


def _shared_files(models: Mapping[str, ExportedModel], tested: Sequence[str]) -> dict[str, bytes]:
    core = core_sources({entry.kind for entry in models.values()})
    if not any(entry.uses_vmd for entry in models.values()):
        core = {name: text.replace(_VMD_MODELS + b"1", _VMD_MODELS + b"0") for name, text in core.items()}
    sources = [name for name in core if name.endswith(".c")] + [f"{stem}.c" for stem in sorted(models)]
    kinds = {stem: models[stem].kind for stem in sorted(tested)}
    return core | {
        "selftest/selftest.c": _render("selftest.c", models=kinds),
        "CMakeLists.txt": _render("CMakeLists.txt", sources=sources),
    }


def _about_files(stems: Iterable[str]) -> dict[str, bytes]:
    """The licence, and the manifests of an Arduino and a PlatformIO library."""
    licence = CORE.parent / "LICENSE"
    if _INSTALLED:
        [licence] = [Path(file.locate()) for file in files("pyshm-bridge") or () if file.name == "LICENSE"]
    return {
        "LICENSE": licence.read_bytes(),
        "library.properties": _render("library.properties", headers=[f"{stem}.h" for stem in sorted(stems)]),
        "library.json": _render("library.json"),
    }


def _render(template: str, **values: Any) -> bytes:
    return _templates().get_template(f"{template}.jinja").render(version=__version__, **values).encode()


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    for function in (c_text.c_string, c_text.c_float, c_text.c_floats, c_text.c_words):
        environment.filters[function.__name__] = function
    return environment


def core_sources(kinds: Iterable[str]) -> dict[str, bytes]:
    """Follows the includes from VMD and `shm_KIND.c`. Each header brings the source file of the same name."""
    sources: dict[str, bytes] = {}
    waiting = [f"shm_{name}.c" for name in ("status", "vmd", "vmd_sweep", "hilbert", *kinds)]
    while waiting:
        name = waiting.pop()
        if name in sources:
            continue
        path = CORE / name if (CORE / name).exists() else CORE / "simd" / name
        sources[name] = path.read_bytes().replace(b'"simd/', b'"')  # one flat folder drops into any IDE
        for stem in map(bytes.decode, _REFERENCE.findall(sources[name])):
            waiting.append(f"{stem}.h")
            if (CORE / f"{stem}.c").exists():
                waiting.append(f"{stem}.c")
    return dict(sorted(sources.items()))
