"""A folder of results, which may hold an earlier run's files and the user's own."""

import hashlib
import json
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path
from typing import Self

import pandas as pd

from expr_pca import io
from expr_pca.messages import StudyWarning, listing, log, stage

SUMMARY = "summary.json"
#: The tables that people publish from, and so add their own notes to.
_GENE_TABLES = ("top_genes_*.tsv", "genes.xlsx")
#: Files that would pass for a run's own. An earlier summary lists any others.
_RESULTS = (*_GENE_TABLES, "report.html", "explore.html", SUMMARY, "results.h5ad", "sample_checks.tsv", "pc_*.tsv")


def write_tables(tables: Mapping[str, pd.DataFrame], folder: Path) -> None:
    for name, table in tables.items():
        stage.info("Writing %s", name)
        io.write_table(table, folder / name, index=not isinstance(table.index, pd.RangeIndex))


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@dataclass(frozen=True)
class EarlierRun:
    """What the summary in a folder says was written there."""

    folder: Path
    #: Each file's SHA-256, or None if that was not recorded.
    files: Mapping[str, str | None]

    @classmethod
    def of(cls, folder: Path) -> Self:
        try:
            summary = json.loads((folder / SUMMARY).read_bytes())
            there = {path.name for path in folder.iterdir() if path.is_file()}
            return cls(
                folder, {name: summary.get("sha256", {}).get(name) for name in summary["files"] if name in there}
            )
        except OSError, ValueError, LookupError, TypeError, AttributeError:  # no earlier run, or not one of ours
            return cls(folder, {})

    def is_untouched(self, name: str) -> bool:
        return self.files.get(name) is not None and self.files[name] == checksum(self.folder / name)

    def keep_edited(self, draft: Path) -> list[str]:
        """Copy into `draft`, under new names, the gene tables that it would replace and that no run is known to have
        left as they are. Returns a sentence on each."""
        sentences = []
        for new in sorted(draft.iterdir()):
            old = self.folder / new.name
            if not (_matches(new.name, _GENE_TABLES) and old.is_file()):
                continue
            if checksum(old) not in (self.files.get(new.name), checksum(new)):
                others = (old.with_stem(f"kept{i}_{old.stem}") for i in count(1))
                kept = next(path for path in others if not path.exists())
                old.copy(draft / kept.name, preserve_metadata=True)
                sentences.append(f"{old} was not as an earlier run had left it, so it is kept as {kept.name}.")
        return sentences

    def remove_outdated(self, current: Iterable[str], inputs: Iterable[Path]) -> None:
        """A gene table left beside a `confounded` verdict would pass for this run's."""
        protected = {path.resolve() for path in inputs}
        for name in sorted(self.files.keys() - current):
            path = self.folder / name
            if self.is_untouched(name) and path.resolve() not in protected:
                path.unlink()
                log.info("Removed %s, an earlier run's file that this run does not bear out.", path)

    def warn_of_stale(self, current: Iterable[str]) -> None:
        others = {path.name for path in self.folder.iterdir()}.difference(current)
        if stale := sorted(name for name in others if name in self.files or _matches(name, _RESULTS)):
            message = (
                f"{self.folder} also holds {listing(stale, len(stale))} from an earlier run or from elsewhere, which "
                "may not match these results."
            )
            warnings.warn(message, StudyWarning, stacklevel=4)


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
