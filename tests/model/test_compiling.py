import numpy as np
import pytest
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Perceptron, RidgeClassifier, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, Normalizer, RobustScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC, NuSVC

import pyshm
from pyshm.model.compiling import Gate, compile_classifier


def overlapping(rows, classes=7, seed=0):
    """Features with a mean of 500, unequal spreads and one constant column."""
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    x = 0.5 * np.random.default_rng(9).standard_normal((classes, 13))[labels] + rng.standard_normal(
        (rows, 13)
    )
    return 500 + x * np.linspace(0, 3, 13), labels


def round_trip(fitted, folder):
    pyshm.export(fitted, folder / "model.shm")
    return pyshm.load(folder / "model.shm")


PIPELINES = {
    "linear SVC": lambda: [StandardScaler(), SVC(kernel="linear")],
    "polynomial": lambda: [StandardScaler(), SVC(kernel="poly", degree=3, coef0=1)],
    "RBF": lambda: [StandardScaler(), SVC()],
    "RBF unscaled": lambda: [SVC(gamma=0.05)],
    "sigmoid": lambda: [StandardScaler(), SVC(kernel="sigmoid", coef0=-0.5)],
    "NuSVC after PCA": lambda: [RobustScaler(), PCA(6, whiten=True), NuSVC(nu=0.7)],
    "PCA then scaler": lambda: [PCA(9), StandardScaler(), SVC(kernel="poly", degree=2)],
    "LinearSVC": lambda: [StandardScaler(), PCA(8), LinearSVC()],
    "logistic": lambda: [MinMaxScaler(), "passthrough", LogisticRegression()],
    "ridge": lambda: [StandardScaler(with_mean=False), RidgeClassifier()],
    "SGD": lambda: [MaxAbsScaler(), StandardScaler(), SGDClassifier(random_state=0)],
    "perceptron": lambda: [StandardScaler(), Perceptron(fit_intercept=False)],
    "LDA": lambda: [LinearDiscriminantAnalysis()],
    "one-vs-one": lambda: [StandardScaler(), OneVsOneClassifier(LinearSVC())],
    "one-vs-rest": lambda: [StandardScaler(), OneVsRestClassifier(SVC(kernel="linear"))],
    "search": lambda: [StandardScaler(), GridSearchCV(SVC(), {"C": [0.5, 2]}, cv=2)],
    "K-means": lambda: [StandardScaler(), PCA(5), KMeans(7, n_init=1, random_state=0)],
    "K-means unscaled": lambda: [MiniBatchKMeans(7, n_init=1, random_state=0)],
}


@pytest.mark.parametrize("classes", [2, 3, 7])
@pytest.mark.parametrize("name", PIPELINES)
def test_labels_equal_scikit_learns(name, classes, tmp_path):
    pipeline = make_pipeline(*PIPELINES[name]()).fit(*overlapping(280, classes))
    rows, _ = overlapping(10_000 if classes == 7 else 1001, classes, seed=1)
    model = round_trip(pipeline, tmp_path)
    differs = model.predict(rows) != pipeline.predict(rows)
    scores = model.scores(rows[differs])
    closest_call = np.minimum(abs(scores).min(axis=1), np.diff(np.sort(scores)).min(axis=1, initial=1))
    assert differs.sum() <= 2 and (closest_call < 1e-5).all()


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
def test_pair_scores_and_tied_votes(kernel):
    svc = SVC(kernel=kernel, C=20, decision_function_shape="ovo")
    pipeline = make_pipeline(StandardScaler(), svc).fit(*overlapping(210))
    rows = overlapping(2000, seed=1)[0].astype(np.float32)
    model, expected = compile_classifier(pipeline), pipeline.decision_function(rows.astype(float))
    np.testing.assert_allclose(model.scores(rows), expected, atol=1e-7 * abs(svc.dual_coef_).sum())

    first, second = np.triu_indices(7, 1)
    votes = (np.where(expected > 0, first, second)[:, :, None] == np.arange(7)).sum(axis=1)
    tied = (votes == votes.max(axis=1, keepdims=True)).sum(axis=1) > 1
    assert tied.sum() > 20
    np.testing.assert_array_equal(model.predict(rows[tied]), pipeline.predict(rows[tied].astype(float)))
    assert (model.assess(rows[tied]).score <= 0).all()


def test_k_means_gives_distances():
    rows, _ = overlapping(300)
    pipeline = make_pipeline(StandardScaler(), KMeans(4, n_init=1, random_state=0)).fit(rows)
    model = compile_classifier(pipeline)
    np.testing.assert_allclose(model.scores(rows), pipeline.transform(rows), rtol=1e-5)
    np.testing.assert_allclose(model.assess(rows).score, pipeline.transform(rows).min(axis=1), rtol=1e-5)


def test_a_score_of_exactly_zero_follows_scikit_learn():
    for estimator in (SVC(kernel="linear"), RidgeClassifier()):
        estimator.fit([[-1.0], [1.0]], ["a", "b"])
        assert estimator.decision_function([[0.0]]) == 0
        assert compile_classifier(estimator).predict([[0.0]]) == estimator.predict([[0.0]])


@pytest.mark.parametrize(
    "labels",
    [[5, 20, 30], ["ok", 'a*/"b', "Brücke 桥"], [True, False], [1.0, 7.0], np.array(["a", ""], object)],
)
def test_labels_keep_their_values_and_type(labels, tmp_path):
    rows, index = overlapping(60, len(labels))
    fitted = LinearDiscriminantAnalysis().fit(rows, np.asarray(labels)[index])
    predicted, expected = round_trip(fitted, tmp_path).predict(rows).tolist(), fitted.predict(rows).tolist()
    assert predicted == expected and type(predicted[0]) is type(expected[0])


def test_weights_are_exact():
    fitted = RidgeClassifier(fit_intercept=False).fit(np.eye(3), [0, 1, 2])
    fitted.coef_ = np.array([[3e-7, 10.0, -0.0], [1e-30, -1e20, 1.0], [0.1, 0.2, 0.3]])
    np.testing.assert_array_equal(
        compile_classifier(fitted).scores(np.eye(3)), fitted.coef_.T.astype(np.float32)
    )


def test_gates_mark_rows_far_from_every_centre():
    rows, labels = overlapping(300)
    turn, columns = np.random.default_rng(0).standard_normal((3, 3)), [9, 2, 5]
    diagonal = ((rows / 2 - 250) ** 2).sum(axis=1)
    turned = (rows[:, columns] - 500) @ turn.T
    nearest = ((turned[:, None] - turned[:2]) ** 2).sum(axis=2).min(axis=1)
    gates = [
        Gate(np.full(13, 0.5), np.full(13, 250), np.median(diagonal)),
        Gate(turn, turned[:2], np.median(nearest), origin=np.full(3, 500), columns=columns),
    ]
    fitted = LinearDiscriminantAnalysis().fit(rows, labels)
    expected = (diagonal <= gates[0].limit) & (nearest <= gates[1].limit)
    np.testing.assert_array_equal(compile_classifier(fitted, None, gates).assess(rows).familiar, expected)
    assert compile_classifier(fitted).assess(rows[:1]).familiar.tolist() == [None]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([Normalizer(), SVC()], "Normalizer"),
        ([MinMaxScaler(clip=True), SVC()], "MinMaxScaler"),
        ([RandomForestClassifier(2)], "RandomForestClassifier"),
        ([StandardScaler(), PCA(2)], "PCA"),
        ([OneVsRestClassifier(SVC())], "SVC"),
        ([SVC(break_ties=True)], "break_ties"),
        ([SVC(kernel=lambda a, b: (a - 500) @ (b - 500).T)], "SVC"),
    ],
)
def test_unknown_steps_are_refused_and_nothing_is_written(steps, message, tmp_path):
    with pytest.raises(pyshm.ModelError, match=message):
        round_trip(make_pipeline(*steps).fit(*overlapping(70)), tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("last", [SVC(), LinearDiscriminantAnalysis()], ids=["RBF", "LDA"])
def test_a_mean_that_dwarfs_the_spread_changes_no_label(last):
    rows, labels = overlapping(20_000)
    rows = (50 + (rows[:, 1:] - 500) / 1000).astype(np.float32).astype(float)
    fitted = last.fit(rows[:350], labels[:350])
    np.testing.assert_array_equal(compile_classifier(fitted).predict(rows), fitted.predict(rows))


def test_an_unfitted_step_is_refused(tmp_path):
    with pytest.raises(pyshm.ModelError, match="not fitted"):
        round_trip(make_pipeline(StandardScaler(), SVC()), tmp_path)


def test_awkward_and_bad_rows():
    rows, labels = overlapping(70)
    rows = rows.round()
    model = compile_classifier(make_pipeline(StandardScaler(), SVC()).fit(rows, labels))
    expected = model.predict(rows)
    unaligned = np.frombuffer(b"\0" + rows.tobytes(), offset=1).reshape(rows.shape)
    for same in (rows.astype(">f4"), rows.astype("i2"), np.asfortranarray(rows), unaligned, rows.tolist()):
        np.testing.assert_array_equal(model.predict(same), expected)
    assert [model.predict(row[None])[0] for row in rows] == expected.tolist()
    assert model.predict(rows[:0]).shape == (0,)
    for bad, message in [
        (rows.T, "transpose"),
        (rows[0], r"\[x\]"),
        (np.where(rows > 505, np.inf, rows), "finite"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(bad)
