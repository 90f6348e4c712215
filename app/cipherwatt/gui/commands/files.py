"""The commands on sessions: new, open and save."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal

from cipherwatt.bench.plans.sweep import stored_plan
from cipherwatt.gui.commands.part import Part, Shared
from cipherwatt.gui.commands.product import ProductCommands
from cipherwatt.gui.dialogs.basic import ask, ask_file
from cipherwatt.gui.product.draft import Draft
from cipherwatt.gui.worker import Worker
from cipherwatt.model.errors import CipherWattError, InputError, Stopped
from cipherwatt.model.folders import data_folder
from cipherwatt.model.job import Job
from cipherwatt.storage import unsaved
from cipherwatt.storage.session import Session, is_hdf5
from cipherwatt.storage.writer import SessionWriter

SESSIONS = "CipherWatt sessions (*.h5 *.hdf5);;All files (*)"
_RECENT = 8
_QUICK_BYTES = 32 << 20
"""A larger session has its deleted data erased by a job, so that the window stays responsive."""


class FileCommands(Part):
    """A session is always on disk, so saving only gives it a name."""

    log_chosen = Signal(object)
    """The path that was to be opened is not a session."""
    resume_wanted = Signal()

    def __init__(self, shared: Shared, draft: Draft, products: ProductCommands) -> None:
        super().__init__(shared)
        self._draft, self._products = draft, products
        self.saver = Worker(self)
        """Saves the session while `worker` is busy."""
        self._reported = ""

    @property
    def is_slow_to_close(self) -> bool:
        """Whether closing the session has to rewrite a large file."""
        session = self.document.session
        return (
            isinstance(session, SessionWriter)
            and not unsaved.is_unsaved(session.path)
            and session.bytes_to_erase_in > _QUICK_BYTES
        )

    def watch(self) -> None:
        """Follow what others do to the session's file, and report once if runs are lost."""
        if self.saver.busy or (self.worker.busy and self.document.is_written):
            return
        openings = self.document.openings
        try:
            self.document.catch_up()
        except CipherWattError as error:
            # A file that is being copied over is unreadable for a moment.
            if self.document.openings != openings:
                self.notice.tell(str(error), "warning")
        problem = self.document.save_error
        if (text := str(problem or "")) != self._reported:
            self._reported = text
            self.document.replaced.emit()
            if problem:
                self.show_error(problem)

    def show_error(self, error: CipherWattError) -> None:
        """Show an error other than `Stopped`, and offer Save as if the session needs that."""
        if not isinstance(error, Stopped):
            offers = {"Save as…": self.worker.guarded(self.save_as)}
            self.notice.tell(str(error), "problem", offers if self.document.save_error else {})

    def recent(self) -> list[Path]:
        """Return the sessions last used that are still there."""
        kept: list[object] = self.memory.get("recent", [])
        return [Path(name) for name in kept if isinstance(name, str) and Path(name).is_file()]

    def leave(self, then: Callable[[], object]) -> None:
        """Call `then`, once any unsaved runs and changes to the product are saved or discarded."""
        session = self.document.session
        self.worker.require_idle()
        if self.saver.busy:
            raise InputError("The session is being saved.", "Wait until that ends.", code="busy")
        if self._draft.has_unsaved_edits:
            self._products.settle_edits(partial(self.leave, then))
            return
        self.document.flush()
        error, guarded = self.document.save_error, self.worker.guarded

        def discard() -> None:
            self.document.replace(None, keeps=False)
            then()

        save = guarded(partial(self.save_as, guarded(partial(self.leave, then))))
        if error:
            question = f"{error.cause}\n\nSave the session under another name?"
            ask(self.owner, question, {"Discard": guarded(discard), "Save as…": save})
        elif self.document.is_unsaved:
            question = "This session has not been saved. Save it?"
            ask(self.owner, question, {"Discard": guarded(discard), "Save…": save})
        elif isinstance(session, SessionWriter) and self.is_slow_to_close:
            self.document.exchange(None)
            self.worker.start("Erasing deleted data", session.close, lambda _: then())
        else:
            then()

    def new(self) -> None:
        """Start an empty session."""

        def empty() -> None:
            self.notice.hide()
            self.document.replace(None)

        self.leave(empty)

    def choose(self) -> None:
        """Ask for a session to open."""
        ask_file(self.owner, "Open", SESSIONS, self.open)

    def open(self, path: Path, then: Callable[[], object] = lambda: None) -> None:
        """Open a session and call `then`, or open a plan, or import a log."""

        def load() -> None:
            self.worker.start("Opening", lambda job: (self.document.read(path, job), job), show)

        def show(found: tuple[Session | None, Job]) -> None:
            session, job = found
            if session is not None:
                if job.stopping.is_set():  # Its later checks would be stopped too.
                    session.close()
                    return
                self.document.replace(session)
            self.notice.hide()
            self._note_recent()
            if self.document.session and stored_plan(self.document.session):
                offers = {"Resume": self.resume_wanted.emit}
                self.notice.tell("This session has an unfinished sweep.", offers=offers)
            then()

        def route() -> None:
            if is_hdf5(path) or path.suffix.lower() in (".h5", ".hdf5"):
                self.leave(load)
            elif path.suffix.lower() == ".toml":
                self._products.open(path)
            else:
                self.log_chosen.emit(path)

        self.worker.guarded(route)()

    def offer(self, path: Path) -> None:
        """Say that a run is in another session, and offer to open that."""
        self.notice.tell(f"That run is in {path.name}.", offers={"Open": lambda: self.open(path)})

    def open_example(self) -> None:
        """Open a copy of the bundled session."""

        def load() -> None:
            self.document.open_copy(data_folder("resources") / "example.h5")
            self.notice.hide()

        self.leave(load)

    def start(self) -> None:
        """Offer an unsaved session from an earlier start, or else reopen the last session."""

        def discard() -> None:
            unsaved.discard(left[0])
            self.start()

        if left := unsaved.left_behind():
            self.notice.tell(
                f"The session of {left[0].stem[:16].replace('.', ':')} was never saved.",
                offers={"Open": lambda: self.open(left[0]), "Discard": discard},
            )
            return
        self._tell_problems()
        if self.document.session is None and not self.worker.busy:
            self.worker.guarded(self._reopen)()

    def _tell_problems(self) -> None:
        if problems := self.catalog.problems:
            text = f"{len(problems)} of the plugins and profiles failed to load. {problems[0]}"
            self.notice.tell(text, "warning")

    def _reopen(self) -> None:
        """If the last session is gone, an older one must not take its place and get new runs."""
        recent, kept = self.recent(), self.memory.get("recent", [""])
        if not (recent and str(recent[0]) == kept[0] and is_hdf5(recent[0])):
            return
        self.open(recent[0], partial(self._reopened, recent[0]))

    def _reopened(self, path: Path) -> None:
        self._draft.recall()
        if self.notice.isHidden():
            text = f"Reopened {path.name}. New runs are added to it."
            self.notice.tell(text, offers={"New session": self.worker.guarded(self.new)})
        self._tell_problems()

    def save(self) -> None:
        """Name the session, if it has no name, or its file no longer has its runs."""
        self.document.flush()
        self.document.catch_up()
        path = self._session().path
        if unsaved.is_unsaved(path) or self.document.save_error:
            self.save_as()
        elif self._draft.has_unsaved_edits:
            text = f"The runs in {path.name} are saved, but your changes to the product are not."
            self.notice.tell(
                text, offers={"Save plan…": self.worker.guarded(self._products.save_plan)}
            )
        else:
            self.notice.tell(f"{path.name} is up to date. Changes are saved automatically.")

    def save_as(self, then: Callable[[], object] = lambda: None) -> None:
        """Ask for a name, and continue under it."""
        self._session()

        def work(path: Path, job: Job) -> Session | None:
            self.document.save_as(path, job)
            return self.document.read(path, Job())

        def saved(copy: Session | None) -> None:
            if self._reported or self.document.save_error:
                self.notice.hide()
            if copy is not None:
                self.document.replace(copy, keeps=False)
            self.document.replaced.emit()
            self._note_recent()
            then()

        def write(path: Path) -> None:
            self.document.catch_up()
            # A recording continues meanwhile, and then writes to the new file.
            worker = self.saver if self.worker.busy else self.worker
            worker.start("Saving", partial(work, path), saved)

        ask_file(self.owner, "Save as", SESSIONS, self.worker.guarded(write), "session.h5")

    def _note_recent(self) -> None:
        session = self.document.session
        if session is not None and not unsaved.is_unsaved(session.path):
            paths = dict.fromkeys(map(str, (session.path, *self.recent())))
            self.memory.keep(recent=list(paths)[:_RECENT])
