import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import expr_pca as ep
from expr_pca.core import classify as core
from expr_pca.study.corrected import set_origin
from tests.support.pca import STORAGE, factors, shifted, study, with_gaps

CLASSES = np.arange(36) % 3
NAMES = np.array(["a", "b", "c"])


def separable():
    return study(shifted((CLASSES, 0.5)), group=NAMES[CLASSES], lane=np.arange(36) // 12)


@pytest.mark.parametrize("classifier", core.CLASSIFIERS)
@pytest.mark.parametrize("reduction", ["pca", "t-test"])
def test_clear_classes_are_found(classifier, reduction):
    result = ep.tl.classify(separable(), "group", reduction=reduction, classifier=classifier, n_folds=2)
    assert result.balanced_accuracy > 0.9
    assert list(result.confusion.sum(axis=1)) == [12, 12, 12]


@pytest.mark.parametrize("reduction", ["pca", "t-test"])
def test_gaps_sparse_input_and_leaving_one_batch_out(reduction):
    adata = separable()
    adata.X = STORAGE["csr"](with_gaps(adata.X, 0.1))
    result = ep.tl.classify(adata, "group", reduction=reduction, batch="lane")
    assert result.balanced_accuracy == 1
    assert list(result.predictions["fold"]) == list(adata.obs["lane"] + 1)


@pytest.mark.parametrize("reduction", ["pca", "t-test"])
def test_shuffled_labels_are_at_chance(reduction):
    """Choosing genes before the folds would give nearly 1 here."""
    rng, x = np.random.default_rng(0), factors(40, 2000, rank=0)
    studies = (study(x, group=rng.permutation(["a"] * 28 + ["b"] * 12)) for _ in range(12))
    scores = [ep.tl.classify(adata, "group", reduction=reduction).balanced_accuracy for adata in studies]
    assert abs(np.mean(scores) - 0.5) < 0.07


def test_features_come_from_the_training_samples_alone():
    x, folds = factors(36, 200), core.stratified_folds(CLASSES, None, 3, 0)[:1]
    train, centred = folds[0].train, x - x.mean(axis=0)
    (direct,), (shared,) = core.components(x, folds, 4), core.components_from_gram(centred @ centred.T, folds, 4)
    assert_allclose(np.abs(np.vstack(shared)), np.abs(np.vstack(direct)), atol=1e-8)
    best = np.argsort(-stats.f_oneway(*(x[train][CLASSES[train] == c] for c in range(3))).statistic)[:5]
    assert_allclose(next(core.top_genes(x, CLASSES, folds, 5))[0], stats.zscore(x[train][:, best]))


def test_subjects_and_batches_are_not_mistaken_for_the_class():
    unit = np.arange(96) // 4
    adata = study(shifted((unit, 1)), group=NAMES[unit % 2], unit=unit)
    options = {"n_features": 30, "classifier": "svm"}
    assert ep.tl.classify(adata, "group", **options).balanced_accuracy > 0.8
    assert ep.tl.classify(adata, "group", batch="unit", **options).balanced_accuracy < 0.7
    result = ep.tl.classify(adata, "group", block="unit", **options)
    assert result.balanced_accuracy < 0.7
    assert (result.predictions.groupby(unit)["fold"].nunique() == 1).all()


def test_data_corrected_with_the_classes_is_refused():
    adata = separable()
    set_origin(adata, "X", {"method": "combat", "batch": ["lane"], "keep": ["group"]})
    with pytest.raises(ep.InputError, match="accuracy would be too high"):
        ep.tl.classify(adata, "group")


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (np.linspace(0, 1, 36), {}, "a quantity"),
        (["a"] * 36, {}, "only one class"),
        (["a"] * 34 + ["b"] * 2, {}, "fewer for 'b'"),
        (["a"] * 24 + ["b"] * 12, {"batch": "lane"}, "Without 'lane' = '2', too few samples of 'b'"),
        (["a"] * 24 + ["b"] * 12, {"block": "lane"}, "only one 'lane'"),
        (["a", "b"] * 18, {"classifier": "net"}, "'forest'"),
    ],
)
def test_what_cannot_be_validated(values, options, message):
    adata = separable()
    adata.obs["label"] = values
    with pytest.raises(ep.InputError, match=message):
        ep.tl.classify(adata, "label", **options)
