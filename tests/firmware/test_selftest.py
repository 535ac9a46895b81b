"""The self-test's inputs reach what matters, and it fails when the target is wrong."""

import re

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import pyshm
from pyshm.firmware import export_c
from pyshm.firmware.classifier_cases import classifier_cases
from pyshm.firmware.selftest import monitor_cases
from pyshm.model.compiling import compile_classifier
from tools.cross import models
from tools.cross.targets import GCC, ONE_LANE, output_of

PIPELINES = {
    "linear": (StandardScaler(), LinearSVC(dual=False)),
    "rbf": (StandardScaler(), SVC()),
    "unscaled_rbf": (SVC(),),
    "polynomial": (StandardScaler(), PCA(3), SVC(kernel="poly")),
    "kmeans": (KMeans(3, random_state=0),),
    "two_means": (StandardScaler(), KMeans(2, random_state=0)),
    "one_mean": (KMeans(1),),
}


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_made_rows_reach_every_label_at_any_scale(scale, clusters, tmp_path, run_folder):
    rows, classes = clusters
    for name, steps in PIPELINES.items():
        pipeline = make_pipeline(*steps).fit(rows * scale, classes)
        model = compile_classifier(pipeline)
        cases = classifier_cases(model)
        expected = pipeline.predict(np.array([case.features for case in cases], float))
        assert [model.classes[case.index] for case in cases] == expected.tolist()
        assert set(expected) == set(model.classes), name
        export_c(model, tmp_path / "out", name)
    assert run_folder(tmp_path / "out").count("passed") == len(PIPELINES)


def test_made_rows_stop_where_a_polynomial_kernel_overflows():
    classes = np.arange(300) % 8
    rows = np.random.default_rng(0).standard_normal((300, 2)) + 3 * np.eye(8, 2)[classes]
    pipeline = make_pipeline(StandardScaler(), SVC(kernel="poly", degree=6)).fit(rows, classes)
    assert 1 < len(classifier_cases(compile_classifier(pipeline))) < 8


def test_a_drive_by_selftest_is_small_and_reaches_every_label(tmp_path):
    cases = classifier_cases(models.drive_by())
    assert {case.index for case in cases} == set(range(models.CLASSES))
    assert cases[0].samples is not None
    assert export_c(models.drive_by(), tmp_path).selftest_bytes < 48 * 1024


def test_a_monitor_measures_its_made_record_and_ends_in_an_alarm(ambient_model, baseline_model):
    for model in (models.monitor(), ambient_model, baseline_model):
        cases = monitor_cases(model)
        assert (cases[0].samples is None) == (model is baseline_model)
        assert cases[0].judged and cases[0].frequencies == pytest.approx(model.frequencies, rel=0.01)
        assert not cases[0].flagged and not cases[0].alarm and cases[-1].evidence > 0
    assert cases[-1].alarm and monitor_cases(models.monitor())[-1].alarm


def test_short_passes_with_many_frames_are_accepted(tmp_path, run_folder):
    passes = list(np.random.default_rng(0).standard_normal((8, 2, 90)))
    pipeline = make_pipeline(pyshm.MFCC(100, frames=20, filters=2), SVC()).fit(passes, [0, 1] * 4)
    export_c(compile_classifier(pipeline), tmp_path / "out")
    assert "passed" in run_folder(tmp_path / "out")


@pytest.mark.parametrize(
    ("model", "source", "right", "wrong", "failure"),
    [
        (models.drive_by, "shm_window.c", r"\(length - 1\)", "(length + 9)", "the features differ"),
        (models.drive_by, "shm_scorer.c", r"\+= bias\[i\]", "+= 0.9f * bias[i]", "the score differs"),
        (models.drive_by, "shm_classifier.c", r"&= nearest", "|= nearest", "the familiarity differs"),
        (models.drive_by, "bridge.c", r"0x0000000000000000", "0x0000000000000001", "the model is damaged"),
        (models.monitor, "shm_tracker.c", r"= sensor\.fs", "= sensor.fs * 1.001", "the frequencies differ"),
    ],
)
def test_a_fault_in_the_firmware_fails(model, source, right, wrong, failure, tmp_path):
    export_c(model(), tmp_path)
    faulty, changes = re.subn(right, wrong, (tmp_path / source).read_text(), count=1)
    assert changes
    (tmp_path / source).write_text(faulty)
    sources = {"selftest/selftest.c", "bridge.c", source}
    core = [path for path in GCC.core() if f"{path.stem}.c" != source]
    GCC.link(tmp_path / "program", [*(tmp_path / name for name in sources), *core])
    with pytest.raises(RuntimeError, match=f"status 1:\nbridge: FAILED at case \\d+: {failure}"):
        GCC.run(tmp_path / "program")


def test_it_can_be_called_from_firmware_without_stdio(rows_model, tmp_path):
    export_c(rows_model(), tmp_path)
    flags = ["-DSELFTEST_SILENT", "-Dmain=selftest", ONE_LANE]
    GCC.compile(*flags, "-c", tmp_path / "selftest/selftest.c", "-o", tmp_path / "selftest.o")
    symbols = output_of("nm", tmp_path / "selftest.o")
    assert "T selftest" in symbols and "printf" not in symbols and "puts" not in symbols
