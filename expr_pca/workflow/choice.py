"""Look for what the model needs beyond the named columns: subjects first, then recorded batches, then hidden ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from expr_pca.checks.check import Checks
from expr_pca.checks.metrics.check import SampleMetrics
from expr_pca.checks.model.addition import Addition, Kind, with_addition
from expr_pca.checks.model.batches import hidden_batch, recorded_batch
from expr_pca.checks.model.subjects import find_subjects
from expr_pca.checks.suspects import check as suspects
from expr_pca.checks.suspects.wording import OF_THE_DESIGN
from expr_pca.core.batch.audit import compare
from expr_pca.study.unpacked import Study
from expr_pca.workflow.steps import attempt

#: The most batches of each kind, recorded and hidden, that are added.
_MOST_BATCHES = 3


@dataclass(eq=False)
class Choice:
    #: With a role for each addition.
    study: Study
    additions: tuple[Addition, ...] = ()
    suspects: suspects.Suspects | None = None

    def add(self, addition: Addition | None) -> bool:
        if addition:
            self.study, self.additions = with_addition(self.study, addition), (*self.additions, addition)
        return addition is not None

    def of_kind(self, *kinds: Kind) -> list[Addition]:
        return [addition for addition in self.additions if addition.kind in kinds]


def choose(study: Study, checks: Checks, *, has_lanes: bool) -> Choice:
    """Lanes that are left in the study would pass for subjects and batches, so beside them nothing is added."""
    choice = Choice(study)
    if study.roles.batch and any(audit.is_confounded for audit in compare(study.typed)):
        return choice

    def step[T](title: str, run: Callable[[Study], T]) -> T | None:
        return attempt(choice.study, checks, title, partial(run, choice.study))

    is_open = bool(study.roles.phenotype) and not has_lanes and not study.correction
    if is_open and not study.roles.block:
        choice.add(step("Search for subjects", find_subjects))
    metrics = checks.get(SampleMetrics)
    measures = [measure for measure in metrics.covariates if measure.name != "depth"] if metrics else []
    first = latest = step("Suspects for a batch", partial(suspects.run, measures=measures))
    while is_open and latest and len(choice.of_kind(Kind.BATCH)) < _MOST_BATCHES:
        if not choice.add(recorded_batch(choice.study, latest.ranked)):
            break
        latest = step("Suspects for a batch", suspects.run)
    while is_open and len(choice.of_kind(Kind.HIDDEN_BATCH)) < _MOST_BATCHES:
        if not choice.add(step("Search for a hidden batch", partial(hidden_batch, measures=measures))):
            break
    if is_open and choice.additions and not choice.study.roles.block:  # a batch may have masked them
        choice.add(step("Search for subjects", find_subjects))
    choice.suspects = first and _left_to_tell(first, latest, has_named_batch=bool(study.roles.batch))
    return choice


def _left_to_tell(
    first: suspects.Suspects, latest: suspects.Suspects | None, *, has_named_batch: bool
) -> suspects.Suspects | None:
    """The first ranking, with findings on what the additions leave. Beside named batches, only if it found any."""
    findings = (
        *(finding for finding in (latest or first).findings if finding.kind not in OF_THE_DESIGN),
        *(finding for finding in first.findings if finding.kind in OF_THE_DESIGN),
    )
    return replace(first, findings=findings) if findings or latest is not first or not has_named_batch else None
