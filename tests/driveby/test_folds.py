import numpy as np
import pytest

from pyshm.driveby.discriminant import make_folds


@pytest.mark.parametrize("seed", [*range(30), 159])  # on the last, stratified folds fail
def test_days_stay_whole_and_every_class_stays_in_training(seed):
    rng = np.random.default_rng(seed)
    passes = [
        (label, day)
        for label in range(rng.integers(2, 5))
        for day in rng.choice(8, rng.integers(2, 5), replace=False)
        for _ in range(rng.integers(1, 9))
    ]
    labels, days = np.transpose(passes)
    folds = make_folds(labels, days)
    assert folds.by_day
    assert sorted(np.concatenate([held for _, held in folds.splits])) == list(range(len(labels)))
    for kept, held in folds.splits:
        assert not set(days[kept]) & set(days[held])
        assert set(labels[kept]) == set(labels)


def test_a_class_seen_on_one_day_falls_back_to_balanced_folds():
    labels = np.repeat(["a", "b"], 10)
    folds = make_folds(labels, [1] * 5 + [2] * 5 + [3] * 10)
    assert not folds.by_day
    assert [sorted(labels[held]) for _, held in folds.splits] == [["a", "a", "b", "b"]] * 5
