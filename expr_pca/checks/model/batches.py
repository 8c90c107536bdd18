"""Batches that nobody named: a column that records processing, or two clusters that lean on the comparison."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from expr_pca.checks.batch.evidence import NOTABLE_SHARE
from expr_pca.checks.batch.wording import figures
from expr_pca.checks.consequence import INSEPARABLE
from expr_pca.checks.findings import Finding, Severity
from expr_pca.checks.hidden.residuals import named_columns
from expr_pca.checks.model.addition import Addition, Kind, unused_name
from expr_pca.checks.phrases import column_names, share_text
from expr_pca.checks.suspects.check import parts_of_ids, unnamed_conditions
from expr_pca.checks.suspects.names import Meaning, are_words, meaning
from expr_pca.checks.suspects.ranking import Suspect
from expr_pca.checks.suspects.wording import observation
from expr_pca.core.batch.association import associate
from expr_pca.core.batch.audit import NEARLY_CONFOUNDED
from expr_pca.core.covariate import Covariate
from expr_pca.core.groups import Groups, crossed
from expr_pca.core.hidden.residuals import Residuals, Spectrum, unexplained
from expr_pca.core.hidden.splits import Split, crossing, find_splits, n_following_labels
from expr_pca.core.typed_roles import cross_table, determines
from expr_pca.core.types import Mask
from expr_pca.messages import joined, listing
from expr_pca.study.unpacked import Study

#: A column is added only if the model keeps this many residual degrees of freedom.
_LEAST_DF = 2
#: Clusters that a column of the sheet explains this well are that column's, which may be biology.
_RECORDED = 0.8
#: A batch divides this share of the groups. Responders to a treatment divide the treated groups alone.
_MIXED_GROUPS = 0.75
#: With this many genes that follow the labels within the clusters, the strays are not mislabelled.
_LABELS_HOLD = 10
#: Failing that, it takes this many strays, and this share of their groups: labels are seldom wrong so often.
_MANY_STRAYS, _STRAY_SHARE = 3, 0.1
#: Clusters that follow the phenotypes more closely than this variance inflation leave nothing to compare.
_MOST_INFLATION = 10
#: The most groups whose counts a finding spells out.
_SPELLED_OUT = 4


def recorded_batch(study: Study, suspects: Sequence[Suspect]) -> Addition | None:
    """The strongest suspect that is no biology, and that the model can bear. The sheet comes before the ids."""
    for suspect in sorted(suspects, key=lambda suspect: suspect.candidate.kind == "id part"):
        candidate = suspect.candidate
        is_tracked = suspect.status == "suspect" or suspect.follows is not None
        if not is_tracked or suspect.confounds or suspect.evidence.layout.error_df < _LEAST_DF:
            continue
        is_batch_in_ids = (
            candidate.kind == "id part"
            and candidate.meaning is Meaning.UNKNOWN
            and not _may_be_biology(candidate.values)
            and suspect.evidence.share >= NOTABLE_SHARE
            and suspect.inflation <= NEARLY_CONFOUNDED
        )
        is_whole_factor = candidate.values.is_factor and candidate.values.known.all()
        if is_whole_factor and (candidate.meaning is Meaning.PROCESSING or is_batch_in_ids):
            evidence = figures(suspect.evidence) | {"variance_inflation": suspect.inflation}
            finding = Finding("suspect", "note", observation(suspect, study), evidence=evidence)
            reason = f"expression tracks it ({share_text(suspect.evidence.share)} of the variance)"
            return Addition(Kind.BATCH, finding, reason, candidate.values, candidate.values.name == candidate.source)
    return None


def _may_be_biology(part: Covariate) -> bool:
    """By the labels of a part of the ids."""
    levels = part.levels or ()
    meant = meaning(part.name, levels)
    return meant is Meaning.BIOLOGY or (meant is Meaning.UNKNOWN and are_words(levels))


def hidden_batch(study: Study, measures: Sequence[Covariate] = ()) -> Addition | None:
    """Two tight clusters that cut across the groups unevenly. Clusters within one group may be a subtype.

    Clusters that follow a factor among the `measures`, as the sex told from the genes is, are biology too.
    """
    others, phenotypes = named_columns(study)
    # A cluster within an unnamed column's level, such as a tissue's, would otherwise pass for a batch.
    unnamed = [column for column in study.sheet[0] if column.name not in study.roles.columns]
    unnamed += filter(_may_be_biology, parts_of_ids(study))
    fitted = unexplained(others.given(*phenotypes), unnamed) if unnamed else others
    others = others.given(*(column for column in fitted.columns if column in unnamed))
    units, block = np.arange(study.adata.n_obs), study.typed.block
    if block and any(determines(block, phenotype) for phenotype in phenotypes):
        (others, phenotypes), units = _by_subject(others, phenotypes, block), block.values
    # A step in the response to a quantity makes two clusters that follow it closely.
    most_inflation = _MOST_INFLATION if all(column.is_factor for column in study.typed.phenotypes) else INSEPARABLE
    recorded = [*unnamed, *(one for one in measures if one.is_factor), *_arms(study)]
    for split in find_splits(others, phenotypes):
        across = crossing(split.members, phenotypes)
        cuts_across = across.mixed_share >= _MIXED_GROUPS
        if not (cuts_across and split.overlap.leans and split.overlap.inflation <= most_inflation):
            continue
        if _is_recorded(split.members[units], recorded):
            continue
        n_strays = int(across.strays.sum())
        labels_hold = n_following_labels(others, phenotypes, split.members) >= _LABELS_HOLD
        if labels_hold or n_strays >= max(_MANY_STRAYS, _STRAY_SHARE * across.in_mixed.sum()):
            doubtful = None if labels_hold else across.strays[units]
            return _hidden_addition(study, replace(split, members=split.members[units]), doubtful)
    return None


def _arms(study: Study) -> list[Covariate]:
    """The groups crossed with each unnamed condition. An effect that differs between tissues is no batch."""
    groups, arms = [column.values for column in study.typed.phenotypes if column.is_factor], []
    for condition in unnamed_conditions(study):
        codes = crossed(condition.values + 1, *groups)
        arms.append(Covariate(condition.name, codes, tuple(map(str, range(int(codes.max()) + 1)))))
    return arms


def _by_subject(
    others: Residuals, phenotypes: Sequence[Covariate], block: Covariate
) -> tuple[Residuals, list[Covariate]]:
    """The subjects' means, and the columns that have one value for each. Any set of subjects is a tight cluster."""
    first, spectrum = np.unique(block.values, return_index=True)[1], others.spectrum
    within = Residuals(spectrum, tuple(column for column in others.columns if not determines(block, column)))
    means = Groups(block.values).means(within.of(spectrum.scores))
    means -= means.mean(axis=0)

    def of_subjects(columns: Sequence[Covariate]) -> list[Covariate]:
        return [c.take(first) for c in columns if c.name != block.name and determines(block, c)]

    by_subject = Spectrum(means, spectrum.loadings, float(np.sum(means**2)))
    return Residuals(by_subject, tuple(of_subjects(others.columns))), of_subjects(phenotypes)


def _is_recorded(members: Mask, unnamed: Sequence[Covariate]) -> bool:
    return any(associate(members[:, None].astype(float), column).adj_r2[0] >= _RECORDED for column in unnamed)


def _hidden_addition(study: Study, split: Split, doubtful: Mask | None) -> Addition:
    """`doubtful` are the samples whose labels would be wrong under the other reading, if that cannot be ruled out."""
    names, phenotypes = study.adata.obs_names, study.typed.phenotypes
    column = Covariate(unused_name(study, "hidden_batch"), split.members.astype(np.intp), ("A", "B"))
    message = (
        f"The samples fall into two tight clusters that no column records, and that cut unevenly across "
        f"{column_names(phenotypes)}: one holds {_make_up(column, phenotypes)}."
    )
    step = "Look for the cause in the lab's records (processing date, operator, kit), and name that column as a batch."
    if doubtful is None:
        message += (
            " Within each cluster the samples still differ by their labels, so the labels hold: this is an "
            "unrecorded batch, or a kind of sample that the groups share."
        )
    else:
        message += (
            " Within the clusters no effect of the labels is left. Either the clusters are an unrecorded batch and "
            f"the groups hardly differ, or they are the true groups and the labels of {listing(names[doubtful], 6)} "
            "are wrong."
        )
        step = "Check the lab's records for a processing batch, and those samples' labels. Change none without proof."
    evidence = {"columns": [column.name], "variance_inflation": split.overlap.inflation, "splits": True}
    evidence |= {"by_chance": split.by_chance, "labels_hold": doubtful is None}
    # With two readings, the tables are in doubt whatever a refit shows.
    severity: Severity = "note" if doubtful is None else "warning"
    samples = tuple(names[split.members if doubtful is None else doubtful])
    finding = Finding("hidden_factor", severity, message, step, samples, evidence)
    return Addition(Kind.HIDDEN_BATCH, finding, "the samples form two clusters that would bias the comparison", column)


def _make_up(clusters: Covariate, phenotypes: Sequence[Covariate]) -> str:
    """Of the second cluster: "10 of 12 'a' and 2 of 12 'b'"."""
    groups = phenotypes[0]
    if len(phenotypes) > 1 or not 0 < groups.n_levels <= _SPELLED_OUT:
        return f"{clusters.values.sum():,} of the {len(clusters.values):,} samples"
    rows = zip(groups.levels or (), cross_table(groups, clusters), strict=True)
    return joined(f"{row[1]:,} of {row.sum():,} {level!r}" for level, row in rows)
