"""Running one job on many files: as a stream, in order, on cores or on a Dask cluster."""

import re
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from skbfactor._base.exceptions import InputError
from skbfactor._base.parallel import for_worker, parallel_map
from skbfactor._base.parameters import import_extra
from skbfactor.io.entries import Entry, entry_readers
from skbfactor.io.fasta import is_fasta
from skbfactor.io.files import Buffer, Input, input_label, naming_file, read_text
from skbfactor.io.text import SEQUENCE_SUFFIXES

_SEQUENCE_NAME = re.compile(rf"\.({SEQUENCE_SUFFIXES})(\.|$)", re.IGNORECASE)
# A long FASTA file makes enough tasks to share out, each large enough to hide its fixed cost.
_TASKS_PER_FILE, _FEWEST_RECORDS, _MOST_RECORDS = 48, 50, 400
_SITES_PER_GROUP = 50_000
_CONNECTION_SECONDS = 15
_FEWEST_SUBMITTED, _SUBMITTED_PER_THREAD = 64, 4
_LARGEST_BUNDLE = 16


class GroupJob(NamedTuple):
    """A job that takes several sequences at once, and gives a result for each."""

    work: Callable[[list[Entry]], list[Any]]


Job = Callable[[Entry], Any] | GroupJob


class Task(NamedTuple):
    """A whole input, or the readers of some of its sequence records."""

    path: Input
    records: list[Callable[[], Entry]] | None = None


class Outcome(NamedTuple):
    results: list[Any]
    refusals: list[str]
    warnings: list[str]


def entry_groups(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    """Gather neighbouring sequences, which one model predicts together; a structure stays alone."""
    for is_sequence, run in groupby(entries, lambda entry: entry.structure.coordinates is None):
        group, n_sites = [], 0
        for entry in run:
            group.append(entry)
            n_sites += entry.structure.n_residues
            if not is_sequence or n_sites >= _SITES_PER_GROUP:
                yield group
                group, n_sites = [], 0
        if group:
            yield group


def plan_tasks(paths: list[Input]) -> list[Task]:
    """Make a task of each input, but several of a long FASTA file."""
    tasks = []
    for path in paths:
        records = _sequence_records(path)
        size = min(max(len(records) // _TASKS_PER_FILE, _FEWEST_RECORDS), _MOST_RECORDS)
        parts = [Task(path, records[k : k + size]) for k in range(0, len(records), size)]
        tasks += parts or [Task(path)]
    return tasks


def count_proteins(tasks: list[Task]) -> int:
    return sum(1 if task.records is None else len(task.records) for task in tasks)


def _sequence_records(path: Input) -> list[Callable[[], Entry]]:
    if not isinstance(path, Buffer) and not _SEQUENCE_NAME.search(path.name):
        return []
    try:
        return entry_readers(path) if is_fasta(read_text(path)) else []
    except InputError, OSError, MemoryError:
        return []  # the task will meet the same fault, and report it


def run_task(job: Job, reading: dict[str, Any], task: Task) -> Outcome:
    """Apply `job` to each protein of a task. A refusal is a result like any other."""
    outcome = Outcome([], [], [])

    def read(reader: Callable[[], Entry]) -> list[Entry]:
        return [reader().with_chains(reading.get("chains")) if task.records else reader()]

    def work(group: list[Entry]) -> list[Any]:
        return job.work(group) if isinstance(job, GroupJob) else [job(entry) for entry in group]

    def attempt(step: Callable[[Any], list[Any]], subject: Any) -> list[Any]:
        try:
            with naming_file(task.path):
                return step(subject)
        except InputError as error:
            if isinstance(subject, list) and len(subject) > 1:  # find out which are at fault
                return [result for entry in subject for result in attempt(step, [entry])]
            outcome.refusals.append(str(error))
            return []

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            readers = task.records or entry_readers(task.path, **reading)
        except InputError as error:
            return Outcome([], [str(error)], [])
        entries = (entry for reader in readers for entry in attempt(read, reader))
        for group in entry_groups(entries):
            outcome.results.extend(attempt(work, group))
    outcome.warnings.extend(dict.fromkeys(str(warning.message) for warning in caught))
    return outcome


def run_tasks(
    job: Job, tasks: list[Task], reading: dict[str, Any], *, n_jobs: int = 1
) -> Iterator[Outcome]:
    """Yield each task's outcome, in order, holding only a few at a time."""
    return map_tasks(partial(run_task, job, reading), tasks, n_jobs=n_jobs)


def map_tasks(
    work: Callable[[Task], Outcome],
    tasks: list[Task],
    *,
    n_jobs: int = 1,
    scheduler: str | None = None,
) -> Iterator[Outcome]:
    """Yield `work(task)` for each task, in order, from this machine or from a cluster."""
    work = for_worker(work)  # even in this process, a batch meets each protein once
    if scheduler is not None:
        return _run_on_cluster(work, tasks, scheduler)
    return parallel_map(work, tasks, n_jobs, "files")


def _run_on_cluster(
    work: Callable[[Task], Outcome], tasks: list[Task], address: str
) -> Iterator[Outcome]:
    """Dask runs a dead worker's tasks again; one that kills every worker it meets is refused."""
    distributed = import_extra("distributed", "dask")

    def submit(bundle: list[Task]) -> tuple[list[Task], Any]:
        sent = [task._replace(path=_absolute(task.path)) for task in bundle]
        return bundle, client.submit(_run_bundle, work, sent, pure=False)

    def outcomes_of(bundle: list[Task], future: Any) -> list[Outcome]:
        try:
            return future.result()
        except distributed.KilledWorker:
            if len(bundle) > 1:  # find out which is at fault
                return [outcome for task in bundle for outcome in outcomes_of(*submit([task]))]
            cause = "every worker that tried it died, perhaps for lack of memory"
            return [Outcome([], [f"{input_label(bundle[0].path)}: {cause}"], [])]
        except CancelledError:
            raise ConnectionError(
                f"the scheduler at {address} was lost; continue with --resume"
            ) from None

    with distributed.Client(address, timeout=_CONNECTION_SECONDS, set_as_default=False) as client:
        window = max(_FEWEST_SUBMITTED, _SUBMITTED_PER_THREAD * sum(client.nthreads().values()))
        # A future costs this process more than a protein's rows do, so tasks travel together.
        size = min(len(tasks) // window + 1, _LARGEST_BUNDLE)
        running: deque[tuple[list[Task], Any]] = deque()
        for start in range(0, len(tasks), size):
            running.append(submit(tasks[start : start + size]))
            if len(running) >= window:
                yield from outcomes_of(*running.popleft())
        while running:
            yield from outcomes_of(*running.popleft())


def _absolute(source: Input) -> Input:
    """A cluster's workers have working folders of their own."""
    return source.absolute() if isinstance(source, Path) else source


def _run_bundle(work: Callable[[Task], Outcome], tasks: list[Task]) -> list[Outcome]:
    return list(map(work, tasks))
