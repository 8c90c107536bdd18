"""What is known of each example data set: its source, licence, credit, checksum and shape."""

import json
from pathlib import Path
from typing import Any

_HERE = Path(__file__).parent


def manifest(name: str) -> dict[str, Any]:
    """The manifest of a data set. A wheel holds them inside the package, a checkout in data_manifests/."""
    packaged = _HERE / "manifests"
    folder = packaged if packaged.is_dir() else _HERE.parents[1] / "data_manifests"
    return json.loads((folder / f"{name}.json").read_text(encoding="utf-8"))
