"""Columns that may be batches, though nobody said so."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.checks.check import Check
from expr_pca.checks.findings import Finding
from expr_pca.checks.suspects.names import Meaning, are_serial, meaning
from expr_pca.checks.suspects.ranking import Candidate, Suspect, rank
from expr_pca.checks.suspects.wording import suspect_findings
from expr_pca.core.batch.anova import max_width, width
from expr_pca.core.covariate import Covariate
from expr_pca.core.typed_roles import determines, same_groups
from expr_pca.core.types import Floats
from expr_pca.messages import InputError, counted
from expr_pca.study import columns, corrected, slots
from expr_pca.study.id_parts import id_parts
from expr_pca.study.unpacked import Study

_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:.*)?")
#: How much of an ISO date names each period.
_PERIODS = {"day": 10, "month": 7, "year": 4}
_MOST_LEVELS = 300
#: The components that people plot, and so will ask about.
_LEADING = 4
#: A part of the ids is tried as a batch if its levels have this many samples on average. With fewer they are subjects.
_LEAST_BATCH = 3
#: With more levels, a column of unknown meaning is more likely to list subjects than arms of the design.
_MOST_CONDITIONS = 7
_COLUMNS = ["suspect", "column", "kind", "levels", "n", "variance_share", "p_value", "adj_p_value", "status"]


@dataclass(frozen=True, eq=False, repr=False)
class Suspects(Check):
    """Columns that might be batches, the worst first."""

    name: ClassVar[str] = "suspects"

    #: By suspect: the sheet `column` it comes from, its `kind`, `levels`, `n` samples with a value, `variance_share`,
    #: `p_value`, `adj_p_value` (Holm) and `status`: "suspect", "confounded", "inconclusive" or "none".
    table: pd.DataFrame
    #: Samples × suspects.
    values: pd.DataFrame
    #: Why each other column was not tried.
    skipped: dict[str, str]
    findings: tuple[Finding, ...]
    #: What is behind the table, in its order.
    ranked: tuple[Suspect, ...] = ()

    def methods(self, study: Study) -> Iterator[str]:
        if n := int(self.table.query("kind != 'measure'")["p_value"].count()):
            yield f"In search of an undeclared batch, {counted(n, 'candidate')} were tested, with Holm's adjustment"

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        return ["Suspected batch columns", *map(str, self.findings)], self.table.drop(columns="column")


def run(study: Study, measures: Sequence[Covariate] = ()) -> Suspects:
    """`measures` are made from the same matrix, so their tests are circular: they are listed last, and never told."""
    adata, roles = study.adata, study.typed
    room = max_width(adata.n_obs) - width([*roles.biology, *roles.modelled_batches])
    candidates, skipped = _candidates(study, room)
    candidates += [
        Candidate(m, "measure", "") for m in measures if m.name not in adata.obs and not columns.why_untestable(m)
    ]
    candidates = [candidate for candidate in candidates if candidate.source or not roles.batches]
    if correction := study.correction:
        reason = f"the data was already corrected, by {corrected.describe(correction)}"
        candidates, skipped = [], skipped | {candidate.values.name: reason for candidate in candidates}
    suspects = (
        rank(study.x, study.pca(_LEADING).scores[:, :_LEADING], candidates, roles, study.seed) if candidates else []
    )
    table = pd.DataFrame(map(_row, suspects), columns=_COLUMNS).set_index("suspect")
    values = pd.DataFrame({s.candidate.values.name: _values(s.candidate) for s in suspects}, index=adata.obs_names)
    findings = (
        (_corrected(correction),)
        if correction and not roles.batches
        else suspect_findings([s for s in suspects if not s.candidate.is_measure], study)
    )
    return Suspects(table, values, skipped, findings, tuple(suspects))


def _corrected(correction: corrected.Origin) -> Finding:
    message = f"The data was already corrected, by {corrected.describe(correction)}, so any p-value would mislead."
    step = f"Test batches and genes on the uncorrected data, with the design {corrected.one_step_formula(correction)}."
    return Finding("corrected", "note", message, step)


def _candidates(study: Study, room: int) -> tuple[list[Candidate], dict[str, str]]:
    adata, named = study.adata, study.roles.columns
    usable, skipped = study.sheet[0], dict(study.sheet[1])
    typed = {column.name: column for column in usable}
    found = []
    for name in dict.fromkeys(map(str, adata.obs.columns)):
        if name in named:
            skipped.pop(name, None)
        elif periods := _periods(adata, name):
            skipped.pop(name, None)  # a time stamp differs for every sample, as an id does
            found += periods
        elif name in typed:
            found.append(Candidate(typed[name], "factor" if typed[name].is_factor else "numeric", name))
    found += [Candidate(part, "id part", part.name) for part in parts_of_ids(study) if _may_be_batch(part, study)]
    sizes = _reads(study)
    if sizes is not None and np.ptp(sizes) > 0:
        name = "library size" if "library size" not in adata.obs else "library size (counted)"
        found.append(Candidate(Covariate(name, np.log10(sizes)), "library size", ""))
    limit = min(_MOST_LEVELS, room)
    too_many = {c.values.name: f"it has more than {limit} levels" for c in found if c.values.n_levels > limit}
    return [candidate for candidate in found if candidate.values.name not in too_many], skipped | too_many


def _reads(study: Study) -> Floats | None:
    """As counted: the effective sizes also hold the normalisation's factors, which follow the biology."""
    if study.library_sizes is None:
        return None
    return pd.DataFrame(study.adata.obsm[slots.LIBRARY])["size"].to_numpy(float)


def parts_of_ids(study: Study) -> list[Covariate]:
    """The parts of the sample ids that group the samples as no column of the sheet does."""
    known = [_as_labels(column.name, column.values) for column in study.sheet[0]]
    parts: list[Covariate] = []
    for name, values in id_parts(list(study.adata.obs_names)).items():
        part = _as_labels(name, values)
        is_new = name not in study.adata.obs and not any(same_groups(part, other) for other in (*known, *parts))
        if is_new and not columns.why_untestable(part):
            parts.append(part)
    return parts


def unnamed_conditions(study: Study) -> list[Covariate]:
    """The factors with no role, in the sheet or the ids, that may be further arms of the design: a tissue, a time."""
    in_ids = [
        part
        for part in parts_of_ids(study)
        if not are_serial(part.levels or ()) or meaning(part.name, part.levels or ()) is Meaning.BIOLOGY
    ]
    return [
        column
        for column in (*study.sheet[0], *in_ids)
        if 0 < column.n_levels <= min(study.adata.n_obs / _LEAST_BATCH, _MOST_CONDITIONS)
        and column.name not in study.roles.columns
        and meaning(column.name, column.levels or ()) in (Meaning.BIOLOGY, Meaning.UNKNOWN)
    ]


def _as_labels(name: str, values: Sequence[str] | np.ndarray) -> Covariate:
    levels, codes = np.unique(values, return_inverse=True)
    return Covariate(name, codes, tuple(map(str, levels)))


def _may_be_batch(part: Covariate, study: Study) -> bool:
    """Not if it has about as many levels as subjects would, nor if it only spells out a column of the sheet."""
    most_levels = study.adata.n_obs / _LEAST_BATCH
    coarse = [c for c in study.sheet[0] if c.known.all() and c.n_levels <= most_levels and c.name != study.roles.block]
    recorded = (*coarse, *study.typed.biology, *study.typed.batches)
    return part.n_levels <= most_levels and not any(determines(column, part) for column in recorded)


def _periods(adata: AnnData, name: str) -> list[Candidate]:
    """A column of dates by day, month and year, as far as those group the samples differently; else nothing."""
    try:
        dates = columns.covariate(adata, name, factor=True, complete=False)
    except InputError:  # `usable` gives the reason
        return []
    if not dates.levels or not all(_DATE.fullmatch(level) for level in dates.levels):
        return []
    by_count: dict[int, Candidate] = {}
    for period, length in _PERIODS.items():
        levels, codes = np.unique([level[:length] for level in dates.levels], return_inverse=True)
        label = name if len(levels) == len(dates.levels) else f"{name} ({period})"
        column = Covariate(label, np.append(codes, -1)[dates.values], tuple(levels.tolist()))
        if not columns.why_untestable(column):
            by_count.setdefault(len(levels), Candidate(column, "date", name))
    return list(by_count.values())


def _row(suspect: Suspect) -> tuple[object, ...]:
    candidate, evidence = suspect.candidate, suspect.evidence
    described = candidate.values.name, candidate.source, candidate.kind, candidate.values.n_levels
    tested = evidence.share, evidence.p_value, evidence.adj_p_value, suspect.status
    return *described, int(candidate.values.known.sum()), *tested


def _values(candidate: Candidate) -> pd.Categorical | np.ndarray:
    column = candidate.values
    if column.levels:
        return pd.Categorical.from_codes(column.values, pd.Index(column.levels))
    return 10**column.values if candidate.kind == "library size" else column.values
