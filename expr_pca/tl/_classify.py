"""Predict a phenotype from expression, under cross-validation."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core import classify as core
from expr_pca.core.covariate import Covariate
from expr_pca.core.svd.solvers import GRAM_LIMIT
from expr_pca.core.svd.survey import survey
from expr_pca.core.types import Ints, Matrix
from expr_pca.display import Shown
from expr_pca.messages import InputError, counted, listing
from expr_pca.study.columns import covariate
from expr_pca.study.corrected import describe, origin
from expr_pca.study.matrix import expression, in_memory
from expr_pca.study.options import one_of, whole_number
from expr_pca.study.pca import check_values, sample_gram

_DEFAULT_FEATURES = {"pca": 10, "t-test": 50}


@dataclass(frozen=True, eq=False, repr=False)
class Classification(Shown):
    """How well a phenotype is predicted in samples that played no part in the fit."""

    #: The mean over the classes of the share predicted rightly, and what guessing gives.
    balanced_accuracy: float
    chance: float
    #: Counts of samples: the true classes in rows, the predicted ones in columns.
    confusion: pd.DataFrame
    #: For each sample: `true`, `predicted`, and the `fold` that tested it (from 1).
    predictions: pd.DataFrame
    #: The reduction, the classifier and the folds, in words.
    method: str

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        return [
            f"Balanced accuracy {self.balanced_accuracy:.2f} (chance {self.chance:.2f})",
            self.method,
        ], self.confusion


def classify(
    adata: AnnData,
    phenotype: str,
    *,
    reduction: Literal["pca", "t-test"] = "pca",
    n_features: int | None = None,
    classifier: Literal["logistic", "svm", "lda", "knn", "forest"] = "logistic",
    n_folds: int = 5,
    batch: str | None = None,
    block: str | None = None,
    layer: str | None = None,
    seed: int = 0,
) -> Classification:
    """Cross-validate a classifier of a phenotype. The reduction is fitted inside each fold; nothing is written.

    Parameters
    ----------
    phenotype
        The column of classes.
    reduction
        ``"pca"``: leading components. ``"t-test"``: the genes with the largest t, or F for three or more classes.
    n_features
        At most this many components (10 by default) or genes (50).
    classifier
        From scikit-learn: logistic regression, a linear support vector machine, linear discriminant analysis,
        nearest neighbours or a random forest.
    n_folds
        The number of stratified folds; fewer if a class is smaller.
    batch
        Leave one batch of this column out at a time, in place of those folds. This tells whether the classifier
        would work on a new batch, or has learned the batches.
    block
        The subject column of a paired or repeated design: no subject is in both training and test.
    layer
        Use this layer in place of ``X``.
    seed
        For the folds and the forest.
    """
    x = in_memory(expression(adata, layer), "Classification")
    one_of("classifier", classifier, core.CLASSIFIERS)
    default = _DEFAULT_FEATURES[one_of("reduction", reduction, _DEFAULT_FEATURES)]
    k = default if n_features is None else whole_number("n_features", n_features, 1)
    n_folds, seed = whole_number("n_folds", n_folds, 2), whole_number("seed", seed, 0, 2**32 - 1)
    if (made := origin(adata, layer)) and made.get("keep"):
        raise InputError(
            f"This data was corrected ({describe(made)}), which wrote every sample's class into its values: "
            "the accuracy would be too high. Classify the uncorrected data, with batch= to leave one batch out."
        )
    column = _classes(adata, phenotype)
    folds, scheme = _folds(adata, column, n_folds, batch, block, seed)
    predicted = core.predictions(
        _features(adata, x, layer, column.values, folds, reduction, k), column.values, folds, classifier, seed
    )

    levels = pd.Index(column.levels)
    counts = np.zeros((len(levels), len(levels)), dtype=int)
    np.add.at(counts, (column.values, predicted), 1)
    tested_in = np.empty(adata.n_obs, dtype=int)
    for number, fold in enumerate(folds, start=1):
        tested_in[fold.test] = number
    return Classification(
        balanced_accuracy=float(np.mean(np.diag(counts) / counts.sum(axis=1))),
        chance=1 / len(levels),
        confusion=pd.DataFrame(counts, index=levels.rename("true"), columns=levels.rename("predicted")),
        predictions=pd.DataFrame(
            {"true": levels[column.values], "predicted": levels[predicted], "fold": tested_in}, index=adata.obs_names
        ),
        method=f"{classifier} on up to {counted(k, 'component' if reduction == 'pca' else 'gene')}, {scheme}",
    )


def _classes(adata: AnnData, phenotype: str) -> Covariate:
    column = covariate(adata, phenotype)
    if column.levels is None:
        raise InputError(f"Column {phenotype!r} is a quantity. To classify, make it a categorical of a few classes.")
    if len(column.levels) < 2:
        raise InputError(f"Column {phenotype!r} has only one class, so there is nothing to tell apart.")
    if rare := [level for level, size in zip(column.levels, np.bincount(column.values), strict=True) if size < 3]:
        raise InputError(
            f"Cross-validation needs 3 samples in each class, and {phenotype!r} has fewer for {listing(rare)}. "
            "Leave those samples out or merge the classes."
        )
    return column


def _folds(
    adata: AnnData, column: Covariate, n_folds: int, batch: str | None, block: str | None, seed: int
) -> tuple[list[core.Fold], str]:
    """The folds, each of which can learn every class, and their description."""
    classes, levels = column.values, np.array(column.levels)
    subjects = None if block is None else covariate(adata, block, factor=True).values
    if batch is not None:
        batches = covariate(adata, batch, factor=True)
        folds, scheme = core.batch_folds(batches.values, subjects), f"leaving out one {batch!r} at a time"
        held_out = [f"{batch!r} = {level!r}" for level in batches.levels or ()]
    else:
        units = np.arange(len(classes)) if subjects is None else subjects
        fewest = min(len(np.unique(units[classes == code])) for code in range(len(levels)))
        if fewest < 2:
            raise InputError(f"A class of {column.name!r} has only one {block!r}, so it cannot be cross-validated.")
        folds = core.stratified_folds(classes, subjects, min(n_folds, fewest), seed)
        scheme, held_out = f"{len(folds)} folds", [f"fold {number + 1}" for number in range(len(folds))]
    for fold, name in zip(folds, held_out, strict=True):
        sizes = np.bincount(classes[fold.train], minlength=len(levels))
        if sizes.min() < 2:
            raise InputError(
                f"Without {name}, too few samples of {listing(levels[sizes < 2])} are left to learn from: "
                f"{column.name!r} cannot be validated in this way. Leave out the classes that lie in a single batch "
                "or subject, or use more folds."
            )
    return folds, scheme if block is None else f"{scheme}, each {block!r} kept together"


def _features(
    adata: AnnData, x: Matrix, layer: str | None, classes: Ints, folds: list[core.Fold], reduction: str, k: int
) -> core.Features:
    genes = survey(x)
    check_values(adata, x, genes)
    if reduction == "t-test":
        return core.top_genes(x, classes, folds, k)
    # Missing values would be filled with the test samples' help, so each fold then starts from the data.
    shared = (genes.count == adata.n_obs).all() and adata.n_obs <= min(GRAM_LIMIT, adata.n_vars)
    gram = sample_gram(adata, layer) if shared else None
    return core.components(x, folds, k) if gram is None else core.components_from_gram(gram, folds, k)
