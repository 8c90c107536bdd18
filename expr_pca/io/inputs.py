"""The files that an AnnData was read from."""

import hashlib
from itertools import count
from pathlib import Path
from typing import Any

from anndata import AnnData

from expr_pca.study import slots

#: A larger file gets no checksum: hashing it would take about as long as analysing it.
CHECKSUM_BYTES = 10**9


def input_paths(adata: AnnData) -> list[Path]:
    """The files that `read` made the data from, which no output may replace."""
    inputs = (slots.record(adata, "read") or {}).get("inputs", [])
    return [Path(entry["absolute"]) for entry in inputs if "absolute" in entry]


def checksums(adata: AnnData) -> list[dict[str, str | None]]:
    """The name (`path`) and `sha256` of each input, which are then kept in the data's record of how it was read.

    The checksum is None for a .zarr folder, a file over 1 GB, and a file that has changed since it was read.
    """
    record = slots.record(adata, "read") or {}
    inputs = [entry if "sha256" in entry else _hashed(entry) for entry in record.get("inputs", [])]
    if inputs:
        slots.set_record(adata, "read", record | {"inputs": inputs})
    return shareable(inputs)


def shareable(inputs: list[dict[str, Any]]) -> list[dict[str, str | None]]:
    """The entries without what tells of this machine. `absolute` only guards the inputs while the data is in memory."""
    return [{"path": entry["path"], "sha256": entry.get("sha256")} for entry in inputs]


def short_names(paths: list[Path]) -> dict[Path, str]:
    """Each file's name, with as few of its folders as tell it from the others."""
    parts = {path: path.absolute().parts for path in paths}
    depth = next(n for n in count(1) if len({own[-n:] for own in parts.values()}) == len(set(parts.values())))
    return {path: "/".join(own[-depth:]) for path, own in parts.items()}


def described(path: Path, name: str) -> dict[str, object]:
    """An input's entry in the record."""
    return {"path": name, "absolute": str(path.resolve()), "modified": path.stat().st_mtime_ns}


def _hashed(entry: dict[str, Any]) -> dict[str, Any]:
    path, digest = Path(entry["absolute"]), None
    if path.is_file() and path.stat().st_mtime_ns == entry["modified"] and path.stat().st_size <= CHECKSUM_BYTES:
        with path.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
    return {"path": entry["path"], "absolute": entry["absolute"], "sha256": digest}
