"""The file beside a corrected table that says how it was made."""

import json
from pathlib import Path

from expr_pca.io.files import head
from expr_pca.messages import InputError
from expr_pca.study.corrected import Origin

_PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")


def sidecar(path: Path) -> Path:
    return path.with_name(path.name + ".correction.json")


def write_sidecar(path: Path, made: Origin) -> None:
    sidecar(path).write_text(json.dumps(made, indent=2) + "\n", encoding="utf-8")


def read_sidecar(path: Path) -> tuple[Path, Origin] | None:
    """How a table was corrected, if it was. It may have been compressed, unpacked or packed anew since."""
    plain = path.with_suffix("") if path.suffix.lower() in _PACKED else path
    tables = [path, plain, *(plain.with_name(plain.name + suffix) for suffix in _PACKED)]
    # A namesake that is still there may be another table.
    marked = (table for table in tables if sidecar(table).is_file())
    if not (table := next((t for t in marked if t == path or not t.is_file() or head(t) == head(path)), None)):
        return None
    found = sidecar(table)
    problem = f"{found} should say how {path.name} was corrected, but is damaged. Write the corrected table again."
    try:
        made = json.loads(found.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(problem) from error
    if not isinstance(made, dict) or not isinstance(made.get("method"), str):
        raise InputError(problem)
    return found, made
