"""What a run read and what it left undone, as the report, the summary and the terminal all name them."""

from collections.abc import Mapping
from pathlib import PurePath

from anndata import AnnData

from expr_pca import io

SAMPLE_CHECKS = {"outlier": "outliers", "duplicate": "duplicates", "possible_swap": "swapped labels"}
#: By the first word of their keys in `SampleCheck.skipped`.
_STEPS = {kind: f"Check for {words}" for kind, words in SAMPLE_CHECKS.items()} | {
    "sex": "Check of the samples' sex",
    "inexact": "Check for inexact",
    "allowing": "Sample checks allowing",
}


def in_words(skipped: Mapping[str, str]) -> dict[str, str]:
    """The reasons for skipped steps, with the sample checks under names that a reader knows."""
    named = {}
    for step, reason in skipped.items():
        kind, space, rest = step.partition(" ")
        named[_STEPS.get(kind, kind) + space + rest] = reason
    return named


def input_files(adata: AnnData) -> dict[str, str | None]:
    """Each input's SHA-256, by its name with only as many of its folders as tell it from the others."""
    read = io.checksums(adata)
    paths = [PurePath(str(file["path"])) for file in read]
    names = [path.relative_to(path.anchor).parts for path in paths]
    longest = max(map(len, names), default=1)
    depth = next((n for n in range(1, longest) if len({parts[-n:] for parts in names}) == len(set(names))), longest)
    return {"/".join(parts[-depth:]): file["sha256"] for parts, file in zip(names, read, strict=True)}
