"""What every check's result has in common, so that the workflow, the files and the report can loop over them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from expr_pca.checks.findings import Finding
from expr_pca.display import Shown
from expr_pca.study.unpacked import Study


class Check(Shown):
    """The result of one check. A subclass is a frozen dataclass, and overrides the members that it has a use for."""

    #: Its key in `qc`'s results, and the module of `report/sections` that shows it, if there is one.
    name: ClassVar[str]
    findings: tuple[Finding, ...]

    def study_findings(self) -> tuple[Finding, ...]:
        """The findings as they bear on the study as a whole."""
        return self.findings

    def not_checked(self) -> Mapping[str, str]:
        """The reason for each part that was not run, under a title that a reader knows."""
        return {}

    def tables(self) -> Mapping[str, pd.DataFrame]:
        """The tables that `qc` writes, by file name. A RangeIndex is left out."""
        return {}

    def summary(self) -> Mapping[str, Any]:
        """Entries for summary.json."""
        return {}

    def lines(self) -> Iterator[str]:
        """What the terminal shows beside the findings."""
        yield from ()

    def methods(self, study: Study) -> Iterator[str]:
        """Sentences for a methods paragraph. They claim only what was done."""
        yield from ()


@dataclass(eq=False)
class Checks:
    """The results of a run, in the order of running."""

    results: dict[str, Check] = field(default_factory=dict)
    #: Why each step, or part of one, was not run.
    skipped: dict[str, str] = field(default_factory=dict)

    def add(self, result: Check) -> None:
        self.results[result.name] = result
        self.skipped |= result.not_checked()

    def get[C: Check](self, kind: type[C]) -> C | None:
        result = self.results.get(kind.name)
        return result if isinstance(result, kind) else None

    @property
    def findings(self) -> list[Finding]:
        return [finding for result in self for finding in result.study_findings()]

    def __getitem__(self, name: str) -> Check:
        return self.results[name]

    def __iter__(self) -> Iterator[Check]:
        return iter(self.results.values())
