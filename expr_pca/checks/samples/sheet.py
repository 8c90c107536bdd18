"""What the sample sheet says of the samples, as the sample checks take it. Any column may have gaps."""

import re
from contextlib import suppress

import numpy as np

from expr_pca.core.covariate import Covariate
from expr_pca.core.samples import sex
from expr_pca.core.samples.screen import MOST_COLUMNS, Recorded
from expr_pca.core.types import Floats, Ints
from expr_pca.messages import InputError
from expr_pca.study import columns
from expr_pca.study.roles import batch_column
from expr_pca.study.unpacked import Study


def subject_column(study: Study) -> Covariate | None:
    block = study.roles.block
    return None if block is None else columns.covariate(study.adata, block, factor=True, complete=False)


def recorded(study: Study, same_rna: Ints) -> tuple[Recorded, list[str]]:
    """The named columns, and the names of those that have too many levels to be allowed for."""
    adata, named, subject = study.adata, study.roles, subject_column(study)
    roles = (
        columns.covariates(adata, named.phenotype, complete=False),
        [batch_column(adata, name, complete=False) for name in named.batch],
        columns.covariates(adata, named.covariates, complete=False),
    )
    phenotypes, batches, covariates = (
        [c for c in role if c.known.any() and c.n_levels <= MOST_COLUMNS] for role in roles
    )
    too_many = [column.name for role in roles for column in role if column.n_levels > MOST_COLUMNS]
    alone = np.arange(adata.n_obs)
    subjects = alone if subject is None else np.where(subject.known, subject.values, adata.n_obs + alone)
    subjects = np.unique(subjects, return_inverse=True)[1]
    ranges = {c.name: scale for c in (*phenotypes, *covariates) if (scale := _designed_range(c)) is not None}
    reads = study.library_sizes if study.layer is None else None
    return Recorded(phenotypes, batches, covariates, subjects, same_rna, ranges, reads), too_many


def _designed_range(column: Covariate) -> Floats | None:
    """Each sample's number, for a column such as a dose or "day 4" whose every value was given to several samples.

    A measured quantity is no such range: the sample of lowest RNA quality is not extreme by design.
    """
    scale = column.values
    if column.levels is not None:
        parts = [re.fullmatch(r"(\D*)(\d+\.?\d*)(\D*)", level) for level in column.levels]
        if None in parts or len({(part[1], part[3]) for part in parts if part}) > 1:
            return None
        scale = np.array([*(float(part[2]) for part in parts if part), np.nan])[column.values]
    sizes = np.unique(scale[column.known], return_counts=True)[1]
    return scale if len(sizes) >= 3 and sizes.min() >= 2 else None


def sex_columns(study: Study) -> list[Covariate]:
    """Among them those with one value for all: a study of one sex can hold a sample of the other."""
    usable, unusable = study.sheet
    others = []
    for name in unusable:
        with suppress(InputError):
            others.append(columns.covariate(study.adata, name, factor=True, complete=False))
    return [column for column in (*usable, *(c for c in others if c.n_levels == 1)) if sex.is_sex(column)]
