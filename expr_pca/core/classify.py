"""Cross-validated prediction of a class, with the reduction fitted on each fold's training samples alone."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from expr_pca.core import blocks, parallel
from expr_pca.core.blocks import Tile
from expr_pca.core.svd import decompose
from expr_pca.core.svd.eigen import leading_eigen
from expr_pca.core.svd.project import project
from expr_pca.core.types import Floats, Ints, Matrix

CLASSIFIERS = ("logistic", "svm", "lda", "knn", "forest")


class Fold(NamedTuple):
    train: Ints
    test: Ints


#: For each fold, the features of its training samples and of its test samples.
type Features = Iterator[tuple[Floats, Floats]]


def stratified_folds(classes: Ints, subjects: Ints | None, n_folds: int, seed: int) -> list[Fold]:
    """Folds with like shares of each class, that keep each subject's samples together."""
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    splitter = (StratifiedKFold if subjects is None else StratifiedGroupKFold)(n_folds, shuffle=True, random_state=seed)
    return [Fold(train, test) for train, test in splitter.split(classes, classes, subjects) if len(test)]


def batch_folds(batches: Ints, subjects: Ints | None) -> list[Fold]:
    """Each batch in turn, predicted from the other batches less any subjects that it shares with them."""
    tests = [np.flatnonzero(batches == batch) for batch in range(batches.max() + 1)]
    units = batches if subjects is None else subjects
    return [Fold(np.flatnonzero(~np.isin(units, units[test])), test) for test in tests]


def components(x: Matrix, folds: Sequence[Fold], k: int) -> Features:
    """Scores on the training samples' PCA."""
    for fold in folds:
        pca, _ = decompose(x[fold.train], k)
        yield _unit(pca.scores, project(pca, x[fold.test])[0])


def components_from_gram(gram: Floats, folds: Sequence[Fold], k: int) -> Features:
    """The same for complete data, from blocks of one Gram matrix: centring on the training samples undoes the rest."""
    for fold in folds:
        products = gram[:, fold.train]
        products = products - products[fold.train].mean(axis=0)
        products -= products.mean(axis=1, keepdims=True)
        values, vectors = leading_eigen(products[fold.train], min(k, len(fold.train) - 1))
        values = values[: vectors.shape[1]]
        real = values > 1e-10 * np.trace(gram)
        real[0] = True
        squares = np.maximum(values[real], 1e-300)
        singular = np.sqrt(squares)
        scores = products @ (vectors[:, real] / singular)
        yield _unit(scores[fold.train], scores[fold.test])


def top_genes(x: Matrix, classes: Ints, folds: Sequence[Fold], k: int) -> Features:
    """The genes with the largest t (F for more than two classes) in the training samples, standardised by them."""
    members = np.zeros((len(folds), classes.max() + 1, len(classes)))  # folds × classes × samples
    for member, fold in zip(members, folds, strict=True):
        member[classes[fold.train], fold.train] = 1
    statistics = blocks.per_gene(lambda tile: _f_statistics(members, tile), x)
    for fold, statistic in zip(folds, statistics.T, strict=True):
        chosen = np.argsort(-statistic, kind="stable")[: max(min(k, np.count_nonzero(statistic > 0)), 1)]
        values = blocks.dense(x[:, chosen])
        values = np.nan_to_num(values - np.nanmean(values[fold.train], axis=0))
        values /= np.maximum(values[fold.train].std(axis=0), 1e-300)
        yield values[fold.train], values[fold.test]


def _f_statistics(members: Floats, tile: Tile) -> Floats:
    """Genes × folds; 0 for a gene that is constant or too incomplete."""
    gaps, flat = np.isnan(tile.values), members.reshape(-1, members.shape[2])
    values, counts = tile.values, members.sum(axis=2, keepdims=True)
    if gaps.any():
        values, counts = np.where(gaps, 0, values), (flat @ ~gaps).reshape(*members.shape[:2], -1)
    sums, raw = (flat @ values).reshape(*members.shape[:2], -1), members.sum(axis=1) @ values**2
    n, n_classes = counts.sum(axis=1), (counts > 0).sum(axis=1)
    fitted = (sums**2 / np.maximum(counts, 1)).sum(axis=1)
    between, within = fitted - sums.sum(axis=1) ** 2 / np.maximum(n, 1), np.maximum(raw - fitted, 1e-14 * raw + 1e-300)
    return np.where(between > 1e-13 * raw, between / within * (n - n_classes) / np.maximum(n_classes - 1, 1), 0).T


def _unit(train: Floats, test: Floats) -> tuple[Floats, Floats]:
    """One factor for all components, so that the classifiers' penalties do not depend on the data's units."""
    size = max(np.sqrt(np.mean(train**2)), 1e-300)
    return train / size, test / size


def predictions(features: Features, classes: Ints, folds: Sequence[Fold], classifier: str, seed: int) -> Ints:
    """Each sample's class, as predicted by the fold that tests it."""
    predicted = np.empty_like(classes)
    for fold, (train, test) in zip(folds, features, strict=True):
        known = classes[fold.train]
        model = _model(classifier, np.bincount(known), seed)
        with parallel.one_thread():
            predicted[fold.test] = model.fit(train, known).predict(test)
    return predicted


def _model(name: str, sizes: Ints, seed: int) -> Any:
    """A classifier that, where it can, weighs the classes equally, as balanced accuracy does."""
    if name == "logistic":
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(class_weight="balanced", max_iter=1000)
    if name == "svm":
        from sklearn.svm import SVC

        return SVC(kernel="linear", class_weight="balanced")
    if name == "lda":
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

        return LinearDiscriminantAnalysis("lsqr", shrinkage="auto", priors=np.full(len(sizes), 1 / len(sizes)))
    if name == "knn":
        from sklearn.neighbors import KNeighborsClassifier

        return KNeighborsClassifier(min(5, int(sizes.min())))
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(class_weight="balanced", random_state=seed)
