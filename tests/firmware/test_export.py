"""The exported folder, as a firmware engineer uses it."""

import hashlib
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import pyshm
from pyshm.cli import main
from pyshm.firmware import CORE, export_c
from pyshm.firmware.c_text import c_floats, identifier
from pyshm.model.compiling import compile_classifier
from pyshm.model.container import ModelFile
from tools.cross import models
from tools.cross.pytest_marks import needs
from tools.cross.targets import GCC, output_of

AWKWARD_LABELS = ('a*/"b', "50%s \\ ??/\n#error 1", "Brücke 桥7")


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_command_writes_a_folder_that_plain_cc_builds(baseline_model, tmp_path, capsys):
    folder, model = tmp_path / "new" / "c", models.drive_by()
    pyshm.export(model, tmp_path / "a.shm")
    pyshm.export(baseline_model, tmp_path / "2nd-bridge.shm")
    assert main(["export", str(tmp_path / "a.shm"), "-o", str(folder), "--name", "bridge"]) == 0
    printed = capsys.readouterr().out
    assert f"RAM:   {model.workspace_bytes + 3072} bytes in all" in printed
    assert f"Flash: {(tmp_path / 'a.shm').stat().st_size} " in printed
    assert not [path for path in folder.iterdir() if "monitor" in path.name]

    assert main(["export", str(tmp_path / "2nd-bridge.shm"), "-o", str(folder), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["name"] == "model_2nd_bridge"
    assert (folder / "LICENSE").read_bytes() == (CORE.parent / "LICENSE").read_bytes()
    command = printed.partition("To run it there: ")[2]
    assert subprocess.check_output(command, shell=True, cwd=folder).count(b"passed") == 2


def test_named_files_become_the_selftest(tmp_path, capsys, run_folder):
    a_pass = models.labelled_passes(1, seed=1)[0][0]
    pyshm.export(models.drive_by(), tmp_path / "bridge.shm")
    np.save(tmp_path / "good.npy", a_pass)
    np.save(tmp_path / "dead.npy", 0 * a_pass)
    command = [
        "export",
        str(tmp_path / "bridge.shm"),
        "-o",
        str(tmp_path / "out"),
        "--fs",
        "1000",
        "--inputs",
    ]
    assert main([*command, str(tmp_path / "good.npy"), str(tmp_path / "dead.npy")]) == 1
    assert "dead.npy" in capsys.readouterr().err and not (tmp_path / "out").exists()
    (tmp_path / "passes").mkdir()
    (tmp_path / "good.npy").rename(tmp_path / "passes/good.npy")
    assert main([*command, str(tmp_path / "passes")]) == 0
    assert c_floats(a_pass) in (tmp_path / "out/selftest/bridge.cases.h").read_text()
    assert "passed" in run_folder(tmp_path / "out")


def test_awkward_names_link_into_one_program(rows_model, tmp_path, run_folder):
    names = [
        "2nd-bridge",
        "shm",
        "shm_fft",
        "int",
        "math",
        "features",
        "selftest",
        "main",
        "Brücke */",
        "work",
    ]
    model = rows_model(AWKWARD_LABELS)
    stems = {export_c(model, tmp_path / "out", name).name for name in names}
    assert {"int", "model_shm", "model_math", "Brucke"} < stems
    assert run_folder(tmp_path / "out").count("passed") == len(names)


@pytest.mark.parametrize("name", ["", "--", "大桥", "x" * 49])
def test_a_name_without_a_spelling_in_c_is_refused(name):
    with pytest.raises(ValueError, match="ASCII letters"):
        identifier(name)


@pytest.mark.parametrize("other", ["a b", "A-B"])
def test_names_that_are_one_in_c_are_refused(other, rows_model, tmp_path):
    export_c(rows_model(), tmp_path, "a-b")
    with pytest.raises(ValueError, match="clash with 'a-b'"):
        export_c(rows_model(), tmp_path, other)


@pytest.mark.parametrize("labels", [AWKWARD_LABELS, (5, 20, 30)])
def test_c_gives_the_users_labels_and_applies_the_scaler(labels, rows_model, clusters, tmp_path, run_folder):
    model, rows = rows_model(labels), clusters[0]
    export_c(model, tmp_path / "out")
    program = f"""
        #include <stdio.h>
        #include <string.h>
        #include "bridge.h"
        static const float rows[] = {{{c_floats(rows)}}};
        static const char *const labels[BRIDGE_CLASSES] = BRIDGE_LABELS;
        static unsigned char work[1 + BRIDGE_WORKSPACE_BYTES];
        int main(void) {{
            shm_result result;
            for (const float *row = rows; row < rows + {rows.size}; row += BRIDGE_FEATURES) {{
                if (shm_classify(&bridge_model, row, BRIDGE_FEATURES, work + 1, sizeof work - 1, &result) ||
                    strcmp(result.label, labels[result.index]))
                    return 2;
                printf("%s|", result.label);
            }}
            return shm_classify(&bridge_model, rows, BRIDGE_FEATURES, work, BRIDGE_WORKSPACE_BYTES - 1,
                                &result) != SHM_SMALL_WORKSPACE;
        }}"""
    printed = run_folder(tmp_path / "out", main=program).split("|")[:-1]
    assert printed == list(map(str, model.predict(rows))) and set(printed) == set(map(str, labels))


def test_weights_are_exact(clusters, tmp_path, run_folder):
    fitted = LogisticRegression().fit(clusters[0][:, :3] - 500, clusters[1])
    fitted.coef_[0] = weights = [3e-7, 10.0, -0.0]
    model = compile_classifier(fitted)
    export_c(model, tmp_path / "out")
    program = """
        #include <stdio.h>
        #include "bridge.h"
        int main(void) {
            for (size_t i = 0; i < bridge_model.size; i++)
                printf("%02x", ((const unsigned char *)bridge_model.bytes)[i]);
        }"""
    in_flash = bytes.fromhex(run_folder(tmp_path / "out", main=program))
    assert in_flash == model.file.bytes and np.array(weights, "<f4").tobytes() in in_flash


def test_a_baselines_own_measurements_stay_out_of_flash(baseline_model, tmp_path, run_folder):
    file = baseline_model.file
    (tmp_path / "a.shm").write_bytes(
        ModelFile.pack(file.kind, file.sections() | {"BASE": bytes(50_000)}).bytes
    )
    assert export_c(pyshm.load(tmp_path / "a.shm"), tmp_path / "out").model_bytes <= len(file.bytes)
    assert "passed" in run_folder(tmp_path / "out")


@needs("g++")
def test_cpp_includes_the_headers_and_links(rows_model, baseline_model, tmp_path):
    export_c(rows_model(AWKWARD_LABELS), tmp_path, "class")
    export_c(baseline_model, tmp_path, "table")
    (tmp_path / "main.cpp").write_text("""
        #include "class.h"
        #include "table.h"
        int main() {
            size_t first, second;
            return shm_classifier_size(&class_model, &first) || shm_monitor_size(&table_model, &second) ||
                   first != CLASS_WORKSPACE_BYTES || second != TABLE_WORKSPACE_BYTES;
        }""")
    output_of("g++", "-Wall", "-pedantic", "-Werror", "-c", tmp_path / "main.cpp", "-o", tmp_path / "main.o")
    inputs = [tmp_path / name for name in ("main.o", "class.c", "table.c")]
    assert GCC.run(GCC.link(tmp_path / "program", [*inputs, *GCC.core()])) == ""


def test_a_model_of_another_version_fails_to_compile_until_exported_again(
    rows_model, tmp_path, monkeypatch, run_folder
):
    folder = tmp_path / "out"
    with monkeypatch.context() as patched:
        patched.setattr("pyshm.firmware.__version__", "0.0.9")
        export_c(rows_model(), folder, "old")
    assert export_c(rows_model(), folder, "new").outdated == ("old",)
    with pytest.raises(RuntimeError, match=r"old was exported for version 0\.0\.9"):
        run_folder(folder)
    assert export_c(rows_model(), folder, "old").outdated == ()
    assert run_folder(folder).count("passed") == 2


@pytest.mark.parametrize(
    "name", ["bridge.h", "selftest/selftest.c", "CMakeLists.txt", "shm.h", "pyshm-export.json"]
)
def test_a_users_file_is_not_overwritten(name, rows_model, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises((FileExistsError, ValueError), match=name):
        export_c(rows_model(), tmp_path)
    assert contents(tmp_path) == {name: b"mine"}


def test_exports_at_the_same_time_all_reach_the_build(rows_model, tmp_path):
    names = "north", "south", "east", "west"
    with ThreadPoolExecutor(len(names)) as threads:
        list(threads.map(partial(export_c, rows_model(), tmp_path / "out"), names))
    assert all(f"{name}.c" in (tmp_path / "out/CMakeLists.txt").read_text() for name in names)


def test_a_link_is_not_written_through(rows_model, tmp_path):
    (tmp_path / "bridge.c").symlink_to(tmp_path / "elsewhere.c")
    with pytest.raises(FileExistsError, match=r"bridge\.c"):
        export_c(rows_model(), tmp_path)


@pytest.mark.parametrize(("edited", "exported"), [("bridge.h", "bridge"), ("CMakeLists.txt", "second")])
def test_an_edit_that_is_in_the_way_stops_the_export(edited, exported, rows_model, tmp_path):
    export_c(rows_model(), tmp_path)
    (tmp_path / edited).write_text("edited")
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match=edited):
        export_c(rows_model(AWKWARD_LABELS), tmp_path, exported)
    assert contents(tmp_path) == before


def test_a_retrained_model_replaces_its_own_files_and_leaves_the_rest(rows_model, tmp_path):
    first, fresh = tmp_path / "first", tmp_path / "fresh"
    export_c(rows_model(), first)
    (first / "bridge.c").write_bytes((first / "bridge.c").read_bytes().replace(b"\n", b"\r\n"))
    mine = {"CMakeLists.txt": b"edited", "app.c": b"mine", "shm_mine.c": b"mine"}
    for name, content in mine.items():
        (first / name).write_bytes(content)
    moved = shutil.move(first, tmp_path / "moved")
    assert export_c(rows_model(AWKWARD_LABELS), moved).kept == ("CMakeLists.txt",)
    export_c(rows_model(AWKWARD_LABELS), fresh)
    assert contents(moved) == contents(fresh) | mine


def test_a_deleted_model_leaves_the_build(rows_model, baseline_model, tmp_path, run_folder):
    folder = tmp_path / "out"
    export_c(baseline_model, folder, "table")
    (folder / "table.c").unlink()
    export_c(rows_model(), folder)
    assert not (folder / "shm_monitor.c").exists()
    assert run_folder(folder).count("passed") == 1


@pytest.mark.parametrize("edited", [False, True])
def test_exporting_again_moves_the_first_releases_selftest_and_spares_a_users_manifest(
    edited, rows_model, tmp_path, run_folder
):
    folder, old = tmp_path / "out", ["bridge.c", "bridge.cases.h", "selftest.c"]
    folder.mkdir()
    for name in [*old, "library.properties"]:
        (folder / name).write_text("edited" if edited and name == "selftest.c" else "")
    entry = {"given_name": "bridge", "kind": "classifier", "version": "0.1.0"}
    files = dict.fromkeys(old, hashlib.sha256().hexdigest())
    (folder / "pyshm-export.json").write_text(
        json.dumps({"format": 1, "models": {"bridge": entry}, "files": files})
    )
    assert export_c(rows_model(), folder).kept == ("library.properties", *["selftest.c"] * edited)
    assert (folder / "selftest.c").exists() == edited and not (folder / "bridge.cases.h").exists()
    assert not (folder / "library.properties").read_text()
    assert edited or "passed" in run_folder(folder)


def test_a_folder_of_format_1_is_understood_and_a_newer_one_refused(rows_model, tmp_path):
    manifest = """{"format": %d,
        "models": {"a_b": {"given_name": "a-b", "kind": "classifier", "version": "0.0.1"}},
        "files": {"a_b.c": "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"}}"""
    (tmp_path / "a_b.c").touch()
    (tmp_path / "pyshm-export.json").write_text(manifest % 3)
    with pytest.raises(ValueError, match="newer pyshm"):
        export_c(rows_model(), tmp_path, "a-b")
    (tmp_path / "pyshm-export.json").write_text(manifest % 1)
    export_c(rows_model(), tmp_path, "a-b")
    assert "a_b_model" in (tmp_path / "a_b.c").read_text()


def test_any_folder_links_the_vmd_calls(baseline_model, tmp_path, run_folder):
    export_c(baseline_model, tmp_path / "out")
    main = """
        #include "bridge.h"
        int main(void) {
            const shm_vmd_config vmd = {SHM_FLOAT32, 2000, 1, 6, 400, 1000, 0, 1e-5, 0};
            const shm_hilbert_config hilbert = {SHM_FLOAT32, 2000, 400};
            size_t bytes;
            return shm_vmd_size(&vmd, &bytes) || shm_hilbert_size(&hilbert, &bytes);
        }"""
    run_folder(tmp_path / "out", main=main)


def test_a_folder_runs_vmd_models_only_while_it_holds_one(rows_model, tmp_path):
    def status_of_a_vmd_model():
        own = [tmp_path / "main.c", tmp_path / "vmd" / "bridge.c", folder / "shm_features.c", "-I", folder]
        core = [path for path in GCC.core() if path.stem != "shm_features"]
        return GCC.run(GCC.link(tmp_path / "program", [*own, *core]))

    folder = tmp_path / "out"
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include "vmd/bridge.h"
        int main(void) { size_t bytes; printf("%d", !shm_classifier_size(&bridge_model, &bytes)); }""")
    export_c(models.vmd(), tmp_path / "vmd")
    export_c(models.vmd(), folder, "first")
    export_c(rows_model(), folder, "second")
    assert status_of_a_vmd_model() == "1"
    export_c(rows_model(), folder, "first")
    assert status_of_a_vmd_model() == "0"


def test_a_vmd_model_streams_passes_of_unknown_length(tmp_path, run_folder):
    x = np.random.default_rng(0).standard_normal((8, 3, 260)).astype(np.float32)
    steps = pyshm.VMD(100, 2, channels=[2, 0]), KMeans(2, n_init=1, random_state=0)
    model = compile_classifier(make_pipeline(*steps).fit(x[..., :200]))
    export_c(model, tmp_path / "out")
    main = f"""
        #include <stdio.h>
        #include "bridge.h"
        static const float scans[] = {{{c_floats(x[0].T)}}};
        static unsigned char work[BRIDGE_WORKSPACE_BYTES];
        int main(void) {{
            shm_classifier *classifier;
            shm_result result;
            shm_classifier_init(&bridge_model, work, sizeof work, &classifier);
            for (size_t count = 100; count <= 260; count++) {{
                shm_stream_begin(classifier, 0);
                shm_stream_push(classifier, scans, 7);
                shm_stream_push(classifier, scans + 7 * 3, count - 7);
                shm_stream_finish(classifier, &result);
                printf("%g ", result.score);
            }}
        }}"""
    streamed = np.array(run_folder(tmp_path / "out", main=main).split(), float)
    whole = model.assess([x[0, :, :count] for count in range(100, 261)]).score
    np.testing.assert_allclose(streamed, whole, rtol=1e-4)
