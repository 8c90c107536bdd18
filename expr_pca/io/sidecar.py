"""The file beside a corrected table that says how it was made."""

import json
from pathlib import Path

from expr_pca.messages import InputError
from expr_pca.study.corrected import Origin


def sidecar(path: Path) -> Path:
    return path.with_name(path.name + ".correction.json")


def write_sidecar(path: Path, made: Origin) -> None:
    sidecar(path).write_text(json.dumps(made, indent=2) + "\n", encoding="utf-8")


def read_sidecar(path: Path) -> tuple[Path, Origin] | None:
    """How a table was corrected, if it was. It may have been compressed or unpacked since."""
    earlier = [path.with_suffix("") if path.suffix == ".gz" else path.with_name(path.name + ".gz")]
    found = next((file for table in (path, *earlier) if (file := sidecar(table)).is_file()), None)
    if found is None or (found != sidecar(path) and earlier[0].exists()):
        return None
    problem = f"{found} should say how {path.name} was corrected, but is damaged. Write the corrected table again."
    try:
        made = json.loads(found.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(problem) from error
    if not isinstance(made, dict) or not isinstance(made.get("method"), str):
        raise InputError(problem)
    return found, made
