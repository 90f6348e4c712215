"""The functions behind `import cipherwatt`. `docs/python-api.md` is their guide."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from cipherwatt.analysis.results import RunResult, analyse
from cipherwatt.bench.catalog import Catalog
from cipherwatt.bench.plan import load_plan
from cipherwatt.bench.rig import Bench, Rig
from cipherwatt.bench.runner import COUNT, record_run
from cipherwatt.bench.sweep import Sweep
from cipherwatt.model.errors import CipherWattError
from cipherwatt.model.job import Job
from cipherwatt.model.settings import Value
from cipherwatt.storage import unsaved
from cipherwatt.storage.files import PathLike, real_path, replacing
from cipherwatt.storage.importing.importer import import_into
from cipherwatt.storage.session import Session, open_session
from cipherwatt.storage.writer import SessionWriter

__all__ = [
    "CipherWattError", "Job", "Rig", "RunResult", "Session", "analyse", "import_log",
    "open_session", "run", "sweep",
]  # fmt: skip


@contextmanager
def recording(
    out: PathLike, append: bool = False, overwrite: bool = False
) -> Iterator[SessionWriter]:
    """Yield a session to record into. A new one that gets no run leaves no file."""
    path = real_path(out)
    is_new = not (append and path.exists())
    writer = SessionWriter.create(path, overwrite) if is_new else SessionWriter.append(path)
    try:
        with writer:
            yield writer
    finally:
        if is_new and not writer.runs:
            unsaved.discard(path)


def run(
    out: PathLike,
    count: int = int(COUNT.default),
    *,
    rig: Rig | None = None,
    job: Job | None = None,
    append: bool = False,
    **settings: Value,
) -> int:
    """Record one setup into the session `out`, and return the run's id."""
    catalog = Catalog.load()
    setup = catalog.resolve(settings)
    with Bench(catalog, rig) as bench, recording(out, append) as writer:
        return record_run(bench, setup, writer, job or Job(), count)


def sweep(
    plan: PathLike, out: PathLike, *, rig: Rig | None = None, job: Job | None = None
) -> list[int]:
    """Run a plan, by its file or bundled name, into the new session `out`. Return the runs' ids."""
    loaded = load_plan(str(plan))
    with Bench(Catalog.load(), rig) as bench, recording(out) as writer:
        running = Sweep(bench, loaded, writer)
        running.run(job or Job())
        return running.run_ids


def import_log(
    path: PathLike,
    out: PathLike,
    facts: Mapping[str, object] | None = None,
    *,
    job: Job | None = None,
    overwrite: bool = False,
) -> list[int]:
    """Import another tool's log into the new session `out`. Return the runs' ids."""
    with replacing(real_path(out), overwrite) as draft, SessionWriter.create(draft, True) as writer:
        return import_into(path, writer, facts or {}, job or Job())
