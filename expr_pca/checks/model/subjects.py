"""Subjects that recur though no block was named: in a column, in a part of the ids, or only in the data."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from expr_pca.checks.findings import Finding
from expr_pca.checks.hidden.residuals import named_columns
from expr_pca.checks.model.addition import Addition, Kind, unused_name
from expr_pca.checks.suspects.check import parts_of_ids, unnamed_conditions
from expr_pca.checks.suspects.names import Meaning, are_serial, meaning
from expr_pca.core.cluster import adjusted_rand
from expr_pca.core.covariate import Covariate
from expr_pca.core.groups import crossed
from expr_pca.core.hidden.residuals import unexplained
from expr_pca.core.hidden.subjects import LEAST_SUBJECTS, Likeness
from expr_pca.core.typed_roles import cross_table, determines
from expr_pca.core.types import Ints
from expr_pca.messages import InputError, counted, listing
from expr_pca.study import columns, id_parts
from expr_pca.study.unpacked import Study

#: The level at which a column's samples are alike, allowing for the number of columns tried.
_LEVEL = 0.01
#: A few pairs in a column that is called a subject need less: three can hardly give a smaller p-value.
_LEVEL_OF_FEW = 0.2
#: With so many levels a column is a sample of units, however it lies across the groups.
_MANY_LEVELS = 8
#: Subjects are sampled about equally often: the largest set is at most this many times the median one.
_UNEVEN = 4
#: Labels are numbered anew in each group if their samples are this many times as alike within groups as across them.
_RENUMBERED = 3
#: From this adjusted Rand index, sets found in the data are those of a column.
_RECORDED = 0.8
#: The search of the data compares every pair of samples.
_MOST_SAMPLES = 2000


def find_subjects(study: Study) -> Addition | None:
    others, phenotypes = named_columns(study)
    likeness = Likeness(others.given(*phenotypes))
    if likeness.model.df < 2:
        return None
    return _in_columns(study, likeness) or _in_data(study, likeness)


def _in_columns(study: Study, likeness: Likeness) -> Addition | None:
    """Of the columns whose samples are alike, the one whose are most so: the tree, not its family."""
    candidates = [(source, _as_subjects(source, study, likeness)) for source in _labels(study)]
    candidates = [(source, column) for source, column in candidates if _may_be_subjects(source, column, study)]
    found = []
    for source, column in candidates:
        p = likeness.p_value(column)
        if _meaning(source) is Meaning.SUBJECT:
            # Repeats within a group are never independent, whether or not the data can show it.
            is_found = _is_nested(column.values, study) or p < (
                _LEVEL if column.n_levels > LEAST_SUBJECTS else _LEVEL_OF_FEW
            )
        else:
            is_found = p * len(candidates) < _LEVEL
        if is_found and 0 < likeness.model.given(column).df < likeness.model.df:
            total, pairs = likeness.within(column.values)
            found.append((total / pairs, source, column))
    if not found:
        return None
    correlation, source, column = max(found, key=lambda each: each[0])
    where = repr(source.name)
    if source.name not in study.adata.obs:
        where += f" ({id_parts.describe(source.name, study.adata)})"
    if column is not source:
        where += ", numbered within each group,"
    sizes = np.bincount(column.values)
    message = (
        f"Subjects recur: {where} puts the {len(column.values):,} samples in {len(sizes):,} sets of up to "
        f"{sizes.max():,}, and a subject's samples are not independent."
    )
    evidence = {"columns": [column.name], "n_subjects": len(sizes), "correlation": correlation}
    return Addition(
        Kind.SUBJECTS,
        Finding("recurring_subjects", "note", message, evidence=evidence),
        "subjects recur",
        column,
        column is source,
    )


def _meaning(column: Covariate) -> Meaning:
    return meaning(column.name, column.levels or ())


def _labels(study: Study) -> Iterator[Covariate]:
    """The columns with no role that could be labels, whole numbers included, and the parts of the ids."""
    yield from parts_of_ids(study)
    for column in study.sheet[0]:
        is_whole = column.is_factor or (column.values == np.rint(column.values)).all()
        if column.name not in study.roles.columns and column.known.all() and is_whole:
            with suppress(InputError):
                yield columns.covariate(study.adata, column.name, factor=True)


def _cells(study: Study) -> Ints:
    """The groups that the phenotypes make."""
    factors = (column.values for column in study.typed.phenotypes if column.is_factor)
    return crossed(np.zeros(study.adata.n_obs, np.intp), *factors)


def _as_subjects(column: Covariate, study: Study, likeness: Likeness) -> Covariate:
    """The column itself, or one of its labels within groups if, say, each group has its own mouse 1."""
    codes = crossed(column.values, _cells(study))
    if codes.max() + 1 in (column.n_levels, len(codes)) or not likeness.overall.size:
        return column
    is_numbering = column.name not in study.adata.obs and are_serial(column.levels or ())
    if _meaning(column) is not Meaning.SUBJECT and not is_numbering:
        return column
    (inside, n_inside), (total, n_total) = likeness.within(codes), likeness.within(column.values)
    if inside / n_inside <= _RENUMBERED * max((total - inside) / (n_total - n_inside), 0):
        return column
    return _numbered(unused_name(study, f"{column.name}_in_group"), codes)


def _numbered(name: str, codes: Ints) -> Covariate:
    return Covariate(name, codes, tuple(f"subject{i + 1}" for i in range(codes.max() + 1)))


def _may_be_subjects(source: Covariate, column: Covariate, study: Study) -> bool:
    meant, sizes = _meaning(source), np.bincount(column.values)
    if meant not in (Meaning.SUBJECT, Meaning.UNKNOWN) or np.count_nonzero(sizes > 1) < 2:
        return False
    if meant is Meaning.UNKNOWN and sizes.max() > _UNEVEN * np.median(sizes):
        return False
    if _is_nested(column.values, study):
        return len(sizes) >= LEAST_SUBJECTS
    if any(determines(column, phenotype) for phenotype in study.typed.phenotypes):  # some group has one level only
        return False
    is_paired = len(sizes) > 2 and np.bincount(crossed(column.values, _cells(study))).max() == 1
    return is_paired or len(sizes) >= (_MANY_LEVELS if meant is Meaning.UNKNOWN else 3)


def _is_nested(codes: Ints, study: Study) -> bool:
    """Whether some phenotype compares whole sets, with at least two in each of its groups."""
    sets = _numbered("", codes)
    return any(
        determines(sets, column) and (not column.is_factor or (cross_table(column, sets) > 0).sum(axis=1).min() > 1)
        for column in study.typed.phenotypes
    )


def _in_data(study: Study, likeness: Likeness) -> Addition | None:
    if study.adata.n_obs > _MOST_SAMPLES:
        return None
    # The replicates of a condition that was not named are alike too, and are no subjects.
    conditions = unnamed_conditions(study)
    if conditions and 2 <= (wider := unexplained(likeness.model, conditions)).df < likeness.model.df:
        likeness = Likeness(wider)
    codes = likeness.personal_sets()
    if codes is None and (codes := likeness.overall_sets()) is not None and not _is_nested(codes, study):
        return None
    if codes is None or _is_recorded(codes, [*study.sheet[0], *conditions], _cells(study)):
        return None
    for phenotype in (column for column in study.typed.phenotypes if column.is_factor):
        codes = likeness.within_groups(codes, phenotype.values)
    column, names, sizes = (
        _numbered(unused_name(study, "hidden_subject"), codes),
        study.adata.obs_names,
        np.bincount(codes),
    )
    if not 0 < likeness.model.given(column).df < likeness.model.df:
        return None
    total, pairs = likeness.within(codes)
    example = names[codes == np.argmax(sizes > 1)]
    message = (
        f"Subjects seem to recur, though no column says so: {counted(int(sizes[sizes > 1].sum()), 'sample')} fall into "
        f"{np.count_nonzero(sizes > 1):,} sets that are alike as samples of one individual are (one is "
        f"{listing(example, 4)})."
    )
    evidence = {"columns": [column.name], "n_subjects": len(sizes), "correlation": total / pairs}
    step = (
        "The sets come from the data and may have errors. If the subjects are known, add them to the sheet. If the "
        "sets are replicates of a condition that the sheet lacks, add that as a covariate."
    )
    finding = Finding("recurring_subjects", "note", message, step, evidence=evidence)
    return Addition(Kind.SUBJECTS, finding, "the data shows that subjects recur", column)


def _is_recorded(codes: Ints, sheet: Sequence[Covariate], cells: Ints) -> bool:
    """Whether the sets are a column's levels, which was not taken for subjects, or those within the groups."""
    groupings = (np.unique(column.values, return_inverse=True)[1] for column in sheet)
    return any(adjusted_rand(codes, one) >= _RECORDED for own in groupings for one in (own, crossed(own, cells)))
