"""Output that an interrupted batch can continue."""

import json
import os
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import pandas as pd

from skbfactor.io.tables import encode_rows, finish_table, print_bytes, table_format


class BatchOutput:
    """Collect the rows of a batch's tasks, in order, in a table or on standard output.

    A table grows in `NAME.partial`, and `NAME.journal` gets a line after each task with the size
    reached. So whenever a run dies, cutting both back to the last whole line loses and doubles
    nothing. The table itself appears only when the batch is complete. `job` sums up the inputs and
    options; without it, nothing is left behind after an error.

    Attributes
    ----------
    done : list of dict
        What was noted for each task that an earlier run completed.
    """

    def __init__(self, path: Path | None, job: str | None, *, resume: bool) -> None:
        self._path, self._suffix, self._size = path, table_format(path), 0
        self._is_resumable = job is not None
        self.done: list[dict[str, Any]] = []
        if path is None:
            return
        self._partial, self._journal = (
            path.with_name(f"{path.name}.{end}") for end in ("partial", "journal")
        )
        if resume and self._journal.exists() and self._partial.exists():
            self._recover(job)
        else:
            self._partial.write_bytes(b"")
            self._journal.write_text(json.dumps(job) + "\n")

    def _recover(self, job: str | None) -> None:
        lines = self._journal.read_bytes().split(b"\n")[:-1]
        if lines[:1] != [json.dumps(job).encode()]:
            raise ValueError(
                f"cannot resume {self._path}: the inputs or options have changed; run "
                "without --resume"
            )
        available = self._partial.stat().st_size
        self.done = [note for note in map(json.loads, lines[1:]) if note["size"] <= available]
        self._size = self.done[-1]["size"] if self.done else 0
        os.truncate(self._partial, self._size)
        os.truncate(self._journal, sum(len(line) + 1 for line in lines[: len(self.done) + 1]))

    def add(self, tables: list[pd.DataFrame], note: dict[str, Any]) -> None:
        """Write one task's rows, and record it as done."""
        data = b""
        for table in tables:
            data += encode_rows(table, self._suffix, is_first=not (self._size or data))
        self._size += len(data)
        if self._path is None:
            print_bytes(data)
            return
        with self._partial.open("ab") as partial:
            partial.write(data)
        with self._journal.open("a") as journal:
            journal.write(json.dumps(note | {"size": self._size}) + "\n")

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        if self._path is None or (error is not None and self._size and self._is_resumable):
            return
        if self._size and error is None:
            finish_table(self._partial, self._path)
        self._partial.unlink(missing_ok=True)
        self._journal.unlink()
