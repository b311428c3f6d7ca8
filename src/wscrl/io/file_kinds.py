"""What a user's file is, by its suffix, and what to say if it cannot be read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wscrl.errors import InputError

MAX_MEGABYTES = 250
LOG_MEGABYTES = 500  # A million rows of fifty sensors, as text.
EXCEL = {".xlsx", ".xlsm", ".xls", ".ods"}
PARQUET = {".parquet", ".pq"}
ARRAYS = {".npy", ".npz"}
H5AD = ".h5ad"
UNREAD = {
    ".dag .dagitty": "dagitty's format. Write its edges as a table with the columns source,target",
    ".pkl .pickle .gpickle .pt": "a pickle, which could run code. Save it as CSV",
    ".rds .rdata .rda": "R's own format. Save it with write.csv",
    H5AD: "AnnData, which is read only as the one file of a screen. Save a table as CSV",
    ".mat .h5 .feather .json .mtx .bif .gexf": "a format that is not read. Save it as CSV",
    ".zip .gz .bz2 .xz .tar": "an archive. Unpack it, and name a file in it",
}


def is_partitioned(path: Path) -> bool:
    """Whether it is one Parquet table in folders such as `run=base`."""
    return path.is_dir() and any(path.glob("*=*/**/*.parquet"))


def check_file(path: Path, megabytes: int = MAX_MEGABYTES) -> None:
    for suffixes, reason in UNREAD.items():
        if path.suffix.lower() in suffixes.split() and not starts_with(path, b"source,target"):
            raise InputError(f"{path} is {reason}.")
    files = path.rglob("*.parquet") if is_partitioned(path) else [path]
    if sum(file.stat().st_size for file in files) > megabytes * 10**6:
        raise InputError(f"{path} is over the limit of {megabytes} MB. Keep fewer rows.")


def starts_with(path: Path, start: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(start)) == start


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Around a library's parser. Those share no type of error, so all become one line."""
    try:
        yield
    except (InputError, MemoryError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{path} is not a readable {kind}: {cause}") from None
