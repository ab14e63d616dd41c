"""Finding the inputs, reading their text, and writing output safely."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from secrets import token_hex
from typing import IO, Any

import gemmi

from skbfactor._base.exceptions import InputError
from skbfactor.io.downloads import fetch_alphafold, fetch_pdb
from skbfactor.io.objects import gemmi_text, is_trajectory, trajectory_text
from skbfactor.io.text import KNOWN_SUFFIX, PACKED_SUFFIXES, decode_text, read_limited

_DOWNLOAD = re.compile("(pdb|afdb):(.*)", re.IGNORECASE)
_PACKED_SUFFIX = re.compile(rf"\.({PACKED_SUFFIXES})$")
# Python keeps each byte of a file name that is not UTF-8 as a surrogate, which no table can hold.
_LATIN_1 = {0xDC00 + byte: byte for byte in range(128, 256)}


@dataclass(frozen=True)
class Buffer:
    """An input that has no path: standard input, an open file or another library's object."""

    name: str
    data: bytes = field(repr=False)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Download:
    """An entry of the wwPDB ("pdb") or of AlphaFold DB ("afdb"), fetched when it is read."""

    database: str
    name: str

    def __str__(self) -> str:
        return f"{self.database}:{self.name}"

    def fetch(self) -> Path:
        return fetch_pdb(self.name) if self.database == "pdb" else fetch_alphafold(self.name)


PathLike = str | os.PathLike[str]
Input = Path | Buffer | Download
# An MDTraj Trajectory is a source too.
type Source = PathLike | Input | IO[Any] | gemmi.Structure
type Sources = Source | Iterable[Source]


def as_input(source: Source) -> Input:
    """Put one source in a form that can be read twice, and sent to another process."""
    if isinstance(source, Buffer | Download):
        return source
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        if name == "-":
            return _buffer(getattr(sys.stdin, "buffer", sys.stdin), "stdin")
        if (found := _DOWNLOAD.fullmatch(name)) and not os.path.exists(name):
            return Download(found[1].lower(), found[2].strip())
        return Path(os.path.expanduser(name))
    if isinstance(source, gemmi.Structure):
        return Buffer(source.name or "structure", gemmi_text(source).encode())
    if is_trajectory(source):
        return Buffer("trajectory", trajectory_text(source).encode())
    if hasattr(source, "read"):
        name = getattr(source, "name", None)
        return _buffer(source, name.strip("<>") if name and isinstance(name, str) else "stream")
    raise TypeError(
        "a source must be a path, an open file, a gemmi Structure or an MDTraj Trajectory; "
        f"got {repr(source)[:60]}"
    )


def _buffer(file: Any, name: str) -> Buffer:
    with naming_file(name):
        try:
            return Buffer(name, read_limited(file))
        except UnicodeDecodeError:
            raise InputError("it was opened as text, but is not UTF-8; open it with 'rb'") from None


def protein_name(source: Input) -> str:
    """Give the file name without its format and compression extensions, or a download's id."""
    file_name = Path(source.name).name.translate(_LATIN_1)
    name = KNOWN_SUFFIX.sub("", file_name)
    if name and name != file_name:
        return name
    return Path(_PACKED_SUFFIX.sub("", file_name) or file_name).stem


def input_paths(sources: Sources) -> list[Input]:
    """List the inputs named, and the structure and FASTA files below the folders named.

    A file is a Path. A folder without any stays in the list, to be refused when it is read.
    """
    is_one = isinstance(sources, str | bytes | gemmi.Structure) or not isinstance(sources, Iterable)
    is_one = is_one or hasattr(sources, "read") or is_trajectory(sources)
    listed: Any = [sources] if is_one else sources
    inputs: list[Input] = []
    for source in map(as_input, listed):
        is_folder = isinstance(source, Path) and os.path.isdir(source)
        inside = _files_below(Path(str(source))) if is_folder else []
        inputs += inside or [source]
    if not inputs:
        raise InputError("sources is empty; give at least one file or folder")
    return inputs


def _files_below(root: Path) -> list[Path]:
    """Follow links, entering each folder once. One that cannot be listed stays, to be refused."""
    found: list[Path] = []
    seen = {root.resolve(), *root.resolve().parents}
    walk = os.walk(root, onerror=lambda error: found.append(Path(error.filename)), followlinks=True)
    for folder, folders, files in walk:
        unseen = []
        for name in sorted(folders, key=lambda name: (Path(folder, name).is_symlink(), name)):
            real = Path(folder, name).resolve()
            if not name.startswith(".") and real not in seen:
                seen.add(real)
                unseen.append(name)
        folders[:] = unseen
        found += [Path(folder, name) for name in files if _is_wanted(name)]
    return sorted(found)


def _is_wanted(name: str) -> bool:
    """A predictor's folder has alignments beside its models, with thousands of homologues."""
    suffix = KNOWN_SUFFIX.search(name)
    return bool(suffix and suffix[1].lower() not in ("a3m", "a2m") and not name.startswith("."))


def input_label(source: object) -> str:
    """Name an input in a message."""
    return str(source).translate(_LATIN_1)


@contextmanager
def naming_file(source: object) -> Iterator[None]:
    """Put the input's name on any refusal raised in this block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{input_label(source)}: {error}") from None
    except OSError as error:
        raise InputError(f"{input_label(source)}: {error.strerror or error}") from None
    except MemoryError:
        raise InputError(
            f"{input_label(source)}: it does not fit in the memory available"
        ) from None


def read_text(source: Input) -> str:
    """Give an input's text, unpacked, with "\\n" as the line end."""
    if isinstance(source, Buffer):
        return decode_text(source.data)
    path = source.fetch() if isinstance(source, Download) else source
    if os.path.isdir(path):
        os.listdir(path)  # raises if that is the trouble
        raise InputError("the folder holds no PDB, mmCIF or FASTA file")
    with path.open("rb") as file:
        return decode_text(read_limited(file))


def check_output(path: Path, inputs: Iterable[object] = ()) -> None:
    """Refuse an output that is one of the inputs, or that has no folder to go in."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder; name a file to write")
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: the folder {path.parent} does not exist")
    files = (other for other in inputs if isinstance(other, str | os.PathLike))
    if path.exists() and any(os.path.exists(other) and path.samefile(other) for other in files):
        raise ValueError(f"{path} is an input; choose another name for the output")


@contextmanager
def atomic_output(path: PathLike, inputs: Iterable[object] = ()) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block succeeds."""
    check_output(Path(path), inputs)
    target = Path(path).resolve()
    temporary = target.with_name(f".{token_hex(4)}.{target.name}")
    try:
        yield temporary
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
