"""The checks that `qc` runs, in order. A check may use the results of those before it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from expr_pca.checks import association, eigengenes, merged, n_components, partition, shares
from expr_pca.checks.agreement import check as agreement
from expr_pca.checks.batch import check as batch
from expr_pca.checks.check import Check, Checks
from expr_pca.checks.clusters import check as clusters
from expr_pca.checks.design import check as design
from expr_pca.checks.explanation import check as explanation
from expr_pca.checks.hidden import check as hidden
from expr_pca.checks.metrics import check as metrics
from expr_pca.checks.samples import check as samples
from expr_pca.core.blocks import is_lazy
from expr_pca.messages import InputError, log, stage
from expr_pca.study.unpacked import Study
from expr_pca.workflow.correct import trial_correction
from expr_pca.workflow.options import QcOptions


@dataclass(frozen=True)
class Step:
    #: How it is announced, and named if it cannot run.
    title: str
    #: Gives None if the check does not apply to the study.
    run: Callable[[Study, Checks], Check | None]
    #: Whether a study that is unfit for it is refused. Otherwise the reason is kept, and the run goes on.
    required: bool = False


def on_components() -> list[Step]:
    """These describe the data and its sheet as they were given."""
    return [
        Step("Number of components", n_components.for_qc),
        Step("Eigengenes", eigengenes.for_qc),
        Step("Components against the sheet", association.for_qc, required=True),
        Step("Technical measures", metrics.for_qc),
    ]


def on_named_batches() -> list[Step]:
    """These get the study with its subjects, but no batch that was found in the data: its test would be circular."""
    return [
        Step("Batch test", batch.for_qc, required=True),
        Step("Design audit", _design_audit),
        Step("Agreement of batches", agreement.for_qc),
    ]


def on_whole_model(options: QcOptions) -> list[Step]:
    """These allow for all that was named or found."""
    return [
        Step("Variance shares", shares.for_qc),
        Step("Variance partition", partition.for_qc),
        Step("Sample checks", samples.for_qc),
        Step("Specimens in two studies", merged.for_qc),
        Step("Hidden factors", hidden.for_qc),
        Step("Clustering", clusters.for_qc),
        Step("Explaining the components", partial(explanation.for_qc, sets=options.gene_sets)),
    ]


def on_correction(options: QcOptions) -> list[Step]:
    return [Step("Correction", partial(trial_correction, method=options.correction))]


def _design_audit(study: Study, earlier: Checks) -> design.DesignAudit | None:
    batches = earlier.get(batch.BatchTests)
    return batches.design if batches else design.for_qc(study, earlier)


def run_checks(study: Study, chosen: Sequence[Step], checks: Checks) -> None:
    for step in chosen:
        result = attempt(study, checks, step.title, partial(step.run, study, checks), required=step.required)
        if result is not None:
            checks.add(result)


def attempt[T](study: Study, checks: Checks, title: str, run: Callable[[], T], *, required: bool = False) -> T | None:
    """The result of a step, or None with the reason in `checks.skipped` if the study is unfit for it."""
    announce(study, title)
    try:
        return run()
    except InputError as error:
        if required:
            raise
        checks.skipped[title] = str(error)
        return None


def announce(study: Study, title: str) -> None:
    stage.info("%s", title)
    if is_lazy(study.adata.X):
        log.info("%s ...", title)
