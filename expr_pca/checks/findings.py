"""A finding: something that the user should know about their study."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, get_args

if TYPE_CHECKING:  # the command line loads this module before anything numerical
    from expr_pca.core.covariate import Covariate

type Severity = Literal["ok", "note", "warning", "critical"]
#: From the mildest to the worst.
SEVERITIES: tuple[Severity, ...] = get_args(Severity.__value__)

#: The kinds that flag single samples.
SAMPLE_FAULTS = ("outlier", "duplicate", "possible_swap", "small_library", "mixture")


@dataclass(frozen=True)
class Alternative:
    """The analysis that would settle whether a finding matters. `qc` runs it, and sets the severity by the outcome."""

    #: Samples to leave out.
    without: tuple[str, ...] = ()
    #: Columns to add to the model, with a value for each sample of the study.
    adding: tuple[Covariate, ...] = ()
    #: Columns of the model to leave out, for something that the tables already allow for.
    dropping: tuple[str, ...] = ()
    #: If not, the outcome is told and the finding keeps its own severity.
    decisive: bool = True


@dataclass(frozen=True)
class Finding:
    """What was found, in plain words, with its evidence and what to do about it."""

    kind: str
    severity: Severity
    message: str
    next_step: str = ""
    samples: tuple[str, ...] = ()
    #: The figures behind the message: numbers, text and lists of them.
    evidence: Mapping[str, Any] = field(default_factory=dict)
    #: What to type for the next step, from `messages.option` or `for_reader`. The report leaves it out.
    how: str = ""
    alternative: Alternative | None = field(default=None, compare=False, repr=False)

    @property
    def instruction(self) -> str:
        """The next step for whoever made the run, with what to type."""
        return f"{self.next_step} ({self.how})" if self.how else self.next_step

    def __str__(self) -> str:
        return f"[{self.severity}] {self.message} {self.instruction}".rstrip()


def worst(findings: Iterable[Finding]) -> Severity:
    return SEVERITIES[max((SEVERITIES.index(finding.severity) for finding in findings), default=0)]


def by_severity(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The worst first; otherwise in the order given."""
    return tuple(sorted(findings, key=lambda finding: -SEVERITIES.index(finding.severity)))
