"""Fetch a file by its manifest, verify it and keep it."""

import hashlib
import os
from pathlib import Path
from typing import Any

from expr_pca.io.staging import staged
from expr_pca.messages import InputError, log

_TIMEOUT_SECONDS = 30


def verified(path: Path, facts: dict[str, Any], way_out: str) -> Path:
    """A file whose git blob id is the manifest's."""
    with path.open("rb") as stream:
        prefix = b"blob %d\0" % path.stat().st_size
        found = hashlib.file_digest(stream, lambda: hashlib.sha1(prefix)).hexdigest()
    if found != facts["git_blob"]:
        raise InputError(
            f"{path.name} is not the published {facts['file']}: its git blob id is {found}, not {facts['git_blob']}. "
            + way_out
        )
    return path


def cached(facts: dict[str, Any], *, download: bool) -> Path:
    """The file in the cache, which is the folder EXPR_PCA_CACHE or else the user's usual one."""
    import pooch

    path = Path(os.environ.get("EXPR_PCA_CACHE") or pooch.os_cache("expr_pca")) / facts["file"]
    if path.is_file():
        return verified(path, facts, f"Delete {path} to have it downloaded again.")
    way_out = f"Fetch {facts['url']} on a machine that is online, and give its location as path=."
    if not download:
        raise InputError(f"{facts['file']} is not in {path.parent}. Give download=True, or a copy of it as path=.")
    log.info("Downloading %s (%s; %s) to %s", facts["file"], facts["credit"], facts["licence"], path.parent)
    with staged(path.parent) as scratch:
        try:
            pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)(facts["url"], str(scratch / path.name), None)
        except OSError as error:
            raise InputError(
                f"{facts['file']} could not be downloaded ({type(error).__name__}): you may be offline. {way_out}"
            ) from error
        verified(scratch / path.name, facts, "The download was cut short or altered, and is discarded. Try again.")
    return path
