"""Write outputs whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from expr_pca.messages import InputError

type FilePath = str | os.PathLike[str]


def as_path(path: FilePath) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"An output must be named by a path, not a {type(path).__name__}.")
    return Path(path).expanduser()


def check_outputs(paths: Iterable[FilePath], *, inputs: Iterable[FilePath] = ()) -> None:
    """Refuse, before any work is done, files that could not be written or that would replace an input."""
    sources = [source for source in map(as_path, inputs) if source.exists()]
    for path in map(as_path, paths):
        with _writing(path):
            _check_output(path, sources)


def _check_output(path: Path, sources: list[Path]) -> None:
    real = path.resolve()
    for source in sources:
        inside_store = source.suffix == ".zarr" and real.is_relative_to(source.resolve())
        if inside_store or (real.exists() and real.samefile(source)):
            raise InputError(f"Writing {path} would overwrite the input {source}. Choose another output.")
    if path.is_dir() and not any((path / name).is_file() for name in ("zarr.json", ".zgroup")):
        raise InputError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError(f"{path} is a pipe or a device. Name a file to write.")
    folder = _nearest(path.parent)
    if not folder.is_dir():
        raise InputError(f"Cannot write {path}: {folder} is a file, not a folder. Choose another output.")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write {path}: no permission to write in {folder}. Choose another output.")


def _nearest(folder: Path) -> Path:
    return next(parent for parent in (folder, *folder.absolute().parents) if parent.exists())


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {os.strerror(error.errno) if error.errno else error}.") from error


@contextmanager
def staged(folder: FilePath, *, inputs: Iterable[FilePath] = ()) -> Iterator[Path]:
    """A scratch folder whose files all move into `folder` at the end, unless anything fails.

    `folder` is made if need be, and its other files stay. For one file, stage its parent.
    """
    folder = as_path(folder)
    check_outputs([folder / ".output"])
    with _writing(folder):
        # Not mkdtemp: on Windows its folder is for the owner alone, and files keep that when they are moved out.
        scratch = _nearest(folder) / f".expr-pca-{secrets.token_hex(8)}"
        missing = [parent for parent in (folder, *folder.absolute().parents) if not parent.exists()]
        try:
            new, old = scratch / "new", scratch / "old"
            new.mkdir(parents=True)
            old.mkdir()
            yield new
            names = sorted(path.name for path in new.iterdir())
            check_outputs([folder / name for name in names], inputs=inputs)
            folder.mkdir(parents=True, exist_ok=True)
            aside = [(folder / name, old / name) for name in names if (folder / name).exists()]
            _move_all([*aside, *((new / name, folder / name) for name in names)])
        except BaseException:
            for made in missing:
                with suppress(OSError):  # it was not made, or something else has been put there
                    made.rmdir()
            raise
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))  # first, since a signal may come at any point
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.replace(source)
        raise
