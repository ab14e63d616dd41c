"""Downloads from the wwPDB and AlphaFold DB. Each file is fetched once, and only on request."""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from secrets import token_hex

from skbfactor._base.exceptions import InputError
from skbfactor.io.text import decode_text

Location = str | os.PathLike[str]

PDB_URL = "https://files.rcsb.org/download"
ALPHAFOLD_URL = "https://alphafold.ebi.ac.uk/files"
RETRY_PAUSES = (1.0, 3.0, 9.0)  # seconds

_TIMEOUT = 60  # seconds without a byte
_PASSING_STATUSES = (408, 425, 429, 500, 502, 503, 504)
_ALPHAFOLD_ID = re.compile(
    r"(?:AF-)?(?:(?P<number>[0-9]{16})|(?P<accession>[A-Z][0-9A-Z]{5,9}(?:-[0-9]+)?)"
    r"(?:-F(?P<fragment>[0-9]+))?)(?:-MODEL[_-]V(?P<version>[0-9]+))?"
)
_ALPHAFOLD_RELEASE = 6


def _check_has_atoms(path: Path) -> None:
    """Refuse an error page or a damaged archive, which must not enter the cache."""
    if not re.search("^(ATOM|HETATM|_atom_site)", decode_text(path.read_bytes()), re.MULTILINE):
        raise InputError("it has no atoms")


def fetch_file(
    names: list[str],
    source: Location,
    cache: Location | None,
    check: Callable[[Path], None] | None = None,
) -> Path:
    """Find one of `names` in the folder `source`, or download the first from the URL `source`.

    `check` raises `InputError` for a bad file; by default a download must hold atoms. A bad file
    in the cache is downloaded again.
    """
    if not re.match("https?://", os.fspath(source)):
        folder = Path(source).expanduser()
        spellings = (folder / f"{name}{packed}" for name in names for packed in ("", ".gz"))
        found = next((path for path in spellings if path.is_file()), None)
        if found is None:
            raise InputError(f"the folder {folder} has no {' or '.join(names[:3])}, nor the like")
        try:
            if check:
                check(found)
        except InputError as error:
            raise InputError(f"{found}: {error}") from None
        return found
    import pooch

    folder = Path(cache or os.environ.get("SKBFACTOR_DATA_DIR") or pooch.os_cache("skbfactor"))
    path, check = folder.expanduser() / names[0], check or _check_has_atoms
    try:
        check(path)
    except InputError, FileNotFoundError:
        _download(f"{os.fspath(source).rstrip('/')}/{names[0]}", path, check)
    return path


def _download(url: str, path: Path, check: Callable[[Path], None]) -> None:
    import pooch

    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{token_hex(4)}.{path.name}")
    for pause in (*RETRY_PAUSES, None):
        try:
            pooch.HTTPDownloader(timeout=_TIMEOUT)(url, str(temporary), None)
            check(temporary)
            temporary.replace(path)
            return
        except (OSError, InputError) as error:
            if pause is None or not _may_pass(error):
                raise InputError(
                    f"{url} could not be downloaded ({error}); give a local copy instead"
                ) from None
        finally:
            temporary.unlink(missing_ok=True)
        time.sleep(pause)


def _may_pass(error: Exception) -> bool:
    """Tell a busy server or a broken connection from an answer that will not change."""
    if isinstance(error, InputError):
        return "cut off" in str(error)
    response = getattr(error, "response", None)
    if response is not None:
        return response.status_code in _PASSING_STATUSES
    return hasattr(error, "request")  # a fault of the network, not of the disk


def pdb_file_names(entry: str) -> list[str]:
    """List the names that an entry's file goes by, the archive's first."""
    code = str(entry).strip().lower()
    if not re.fullmatch("[0-9][0-9a-z]{3}|pdb_[0-9a-z]{8}", code):
        raise InputError(f"entry must be a PDB id such as '1hpv' or 'pdb_00001hpv'; got {entry!r}")
    code = code.removeprefix("pdb_0000")  # every mirror has the short name, where there is one
    stems = [code, code.upper()] + ([] if "_" in code else [f"pdb_0000{code}"])
    names = [f"{stem}.{suffix}" for stem in stems for suffix in ("cif", "pdb")]
    return [f"{code}.cif.gz", *names, f"pdb{code}.ent"]


def pdb_source(source: Location | None) -> Location:
    return source or os.environ.get("SKBFACTOR_PDB_SOURCE") or PDB_URL


def fetch_pdb(entry: str, *, source: Location | None = None, cache: Location | None = None) -> Path:
    """Give the path of a wwPDB entry's mmCIF file, downloading it if need be.

    Parameters
    ----------
    entry : str
        Its id, such as "1hpv" or "pdb_00001hpv".
    source : URL or folder, optional
        A mirror, or a local copy with files such as `1hpv.cif.gz`, `1HPV.pdb` or `pdb1hpv.ent`. By
        default it is SKBFACTOR_PDB_SOURCE, or else the RCSB's server.
    cache : folder, optional
        Where downloads are kept; by default SKBFACTOR_DATA_DIR, or else the user's cache folder.

    Returns
    -------
    Path
    """
    return fetch_file(pdb_file_names(entry), pdb_source(source), cache)


def fetch_alphafold(
    accession: str,
    *,
    version: int | None = None,
    source: Location | None = None,
    cache: Location | None = None,
) -> Path:
    """Give the path of an AlphaFold DB model (CC BY 4.0), downloading it if need be.

    Parameters
    ----------
    accession : str
        A UniProt accession ("P0DP23"), an isoform ("P04637-2"), or one of the database's ids
        ("AF-P0DP23-F1", "AF-0000000365840311").
    version : int, optional
        The model's version: by default 6, or 1 for a numeric id.
    source, cache
        As in `fetch_pdb`. The default source is SKBFACTOR_AFDB_SOURCE, or else the EBI's server.

    Returns
    -------
    Path
    """
    found = _ALPHAFOLD_ID.fullmatch(str(accession).strip().upper())
    if not found:
        raise InputError(
            "accession must be a UniProt accession such as 'P0DP23' or 'P04637-2', or an "
            f"AlphaFold DB id; got {accession!r}"
        )
    if found["number"]:
        short = model = f"AF-{found['number']}"
    else:
        short = f"AF-{found['accession']}"
        model = f"{short}-F{found['fragment'] or 1}"
    version = int(version or found["version"] or (1 if found["number"] else _ALPHAFOLD_RELEASE))
    stems = [f"{model}-model_v{version}", model]
    if int(found["fragment"] or 1) == 1:
        stems.append(short)
    names = [f"{stem}.{suffix}" for stem in dict.fromkeys(stems) for suffix in ("cif", "pdb")]
    source = source or os.environ.get("SKBFACTOR_AFDB_SOURCE") or ALPHAFOLD_URL
    return fetch_file(names, source, cache)
