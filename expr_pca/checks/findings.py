"""A finding: something that the user should know about their study."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

type Severity = Literal["ok", "note", "warning", "critical"]
#: From the mildest to the worst.
SEVERITIES: tuple[Severity, ...] = get_args(Severity.__value__)

#: The kinds that flag single samples.
SAMPLE_FAULTS = ("outlier", "duplicate", "possible_swap", "small_library")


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

    def __str__(self) -> str:
        return f"[{self.severity}] {self.message} {self.next_step}".rstrip()


def worst(findings: Iterable[Finding]) -> Severity:
    return SEVERITIES[max((SEVERITIES.index(finding.severity) for finding in findings), default=0)]


def by_severity(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The worst first; otherwise in the order given."""
    return tuple(sorted(findings, key=lambda finding: -SEVERITIES.index(finding.severity)))
