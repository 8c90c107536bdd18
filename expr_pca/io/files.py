"""Open a file whatever its compression, within the limits on size."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

from expr_pca.messages import InputError, listing

#: A compressed file may unpack to this many bytes, or to this many times its size, whichever is more.
UNPACKED_BYTES = 2**28
UNPACKED_RATIO = 200
_HEAD_BYTES = 2**17
_SMALL_BYTES = 2**27
#: What spreadsheets save. With more to choose from, a lone µ or ° passes for a Thai or Cyrillic letter.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030"]


def existing(source: object, what: str) -> Path:
    """The path of a file or folder that is there."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"The {what} must be a path or a DataFrame, not a {type(source).__name__}.")
    path = Path(source).expanduser()
    if not os.path.exists(path) or not os.fspath(source):  # noqa: PTH110 (Path.exists raises on a long name)
        raise InputError(f"The {what} {os.fspath(source)[:300]!r} does not exist. Check the path.")
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"The {what} {path} is a pipe or a device. Save it to a file first.")
    return path


@contextmanager
def damaged(path: Path, kind: str, *errors: type[BaseException]) -> Iterator[None]:
    """Report a library's failure to read a file as bad input."""
    try:
        yield
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"{path} cannot be opened: permission denied.") from error
    except errors as error:
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(
            f"{path} cannot be read as {kind} ({reason}). It may be cut short or damaged: copy or export it again."
        ) from error


def check_unpacked(path: Path, n_bytes: int) -> None:
    if n_bytes > UNPACKED_BYTES and n_bytes > UNPACKED_RATIO * path.stat().st_size:
        raise InputError(
            f"{path} unpacks to over {UNPACKED_BYTES >> 20} MB and over {UNPACKED_RATIO} times its size, which is the "
            "limit. If it is a real matrix, give it unpacked, as text."
        )


def check_fits(where: object, n_bytes: float, way_out: str = "Convert it to .h5ad or .zarr, which open lazily") -> None:
    """Refuse a matrix that would take over half of this machine's memory: any analysis needs a second one."""
    if n_bytes > _SMALL_BYTES:
        import psutil

        memory = psutil.virtual_memory().total
        if 2 * n_bytes > memory:
            raise InputError(
                f"{where} needs about {n_bytes / 1e9:,.1f} GB in memory, over half of this machine's "
                f"{memory / 1e9:,.1f} GB. {way_out}, or take a subset."
            )


def _only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise InputError(f"{path} is a zip archive of {listing(names) or 'nothing'}. Unpack it first.")
        return archive.open(names[0])


_UNPACKERS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    b"PK\x03\x04": _only_member,
}
_UNPACK_ERRORS = (
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    zipfile.BadZipFile,
    RuntimeError,
    UnicodeError,
)


class _Limited(io.RawIOBase):
    """A stream of unpacked bytes that stops at the limit."""

    def __init__(self, stream: Any, path: Path) -> None:
        self._stream, self._path, self._count = stream, path, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(buffer)
        self._count += count
        check_unpacked(self._path, self._count)
        # Parsing is far slower than unpacking, so at the first monotonous stretch find out where it would end.
        if count >= 4096 and len(zlib.compress(buffer[:4096])) < 64:
            _check_whole(self._path, self._path.stat().st_mtime_ns)
        return count


@lru_cache(maxsize=8)
def _check_whole(path: Path, modified: int) -> None:
    with _unpacker(path)(path) as stream:
        n_bytes = 0
        while block := stream.read(2**22):
            check_unpacked(path, n_bytes := n_bytes + len(block))


def _unpacker(path: Path) -> Any:
    """How to open a compressed file, or None. Its first bytes tell, since names often lie."""
    start = magic(path)
    return next((unpack for prefix, unpack in _UNPACKERS.items() if start.startswith(prefix)), None)


def magic(path: Path) -> bytes:
    """The first bytes of a file as it is stored."""
    with damaged(path, "a file", OSError), path.open("rb") as stream:
        return stream.read(8)


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """The unpacked content of a file."""
    unpack = _unpacker(path)
    with damaged(path, "a compressed file" if unpack else "text", *_UNPACK_ERRORS):
        if unpack is None:
            with path.open("rb") as plain:
                yield plain
        else:
            with unpack(path) as stream:
                yield io.BufferedReader(_Limited(stream, path), _HEAD_BYTES)


def head(path: Path) -> bytes:
    with open_bytes(path) as stream:
        return stream.read(_HEAD_BYTES)


@contextmanager
def open_text(path: Path) -> Iterator[io.TextIOWrapper]:
    """The text of a file, with every kind of line end as a newline."""
    with open_bytes(path) as stream:
        yield io.TextIOWrapper(io.BufferedReader(_Utf8(stream, path)), encoding="utf-8")


class _Utf8(io.RawIOBase):
    """A stream of text as UTF-8. Its encoding is judged where it first matters, which may be far down a matrix."""

    def __init__(self, stream: io.BufferedReader, path: Path) -> None:
        self._blocks, self._rest = self._recoded(stream, path), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._blocks, b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        return count

    @staticmethod
    def _recoded(stream: io.BufferedReader, path: Path) -> Iterator[bytes]:
        while (block := stream.read(_HEAD_BYTES)) and block.isascii() and b"\0" not in block:
            yield block
        if not block:
            return
        blocks = chain([block], iter(partial(stream.read, _HEAD_BYTES), b""))
        if (encoding := _encoding(block)) is None:
            raise InputError(f"{path} is neither text nor in a format that expr_pca reads. Export it as .tsv or .csv.")
        try:
            yield from map(str.encode, codecs.iterdecode(blocks, encoding))
        except UnicodeDecodeError as error:
            context = error.object[max(error.start - 30, 0) : error.end + 10]
            raise InputError(f"{path} is not {encoding} throughout: see {context!r}. Save it as UTF-8.") from error


def decoded(data: bytes) -> str:
    """A string that a binary file holds without naming its encoding."""
    return data.decode("ascii" if data.isascii() else _encoding(data) or "utf-8")


def _encoding(data: bytes) -> str | None:
    import chardet

    return chardet.detect(data, include_encodings=_ENCODINGS)["encoding"]
