"""The commands that touch the bench: run, sweep, monitor, flash, calibrate and diagnose."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtWidgets import QApplication

from cipherwatt.bench.arguments import command_for
from cipherwatt.bench.calibration import calibrate
from cipherwatt.bench.doctor import Checkup, examine
from cipherwatt.bench.plan import Plan
from cipherwatt.bench.ports import tell_apart, usb_ports
from cipherwatt.bench.rig import Bench, Rig
from cipherwatt.bench.runner import monitor, record_run
from cipherwatt.bench.sweep import Sweep, stored_plan
from cipherwatt.gui.dialogs import hardware
from cipherwatt.gui.dialogs.basic import ask_values
from cipherwatt.gui.part import Part
from cipherwatt.gui.widgets import label
from cipherwatt.model.errors import InputError
from cipherwatt.model.job import Job
from cipherwatt.model.settings import Choice, Setting, Values
from cipherwatt.model.setup import Setup
from cipherwatt.storage.files import replacing

if TYPE_CHECKING:
    from cipherwatt.gui.window import Window

_LOAD = Setting(
    "load_ohm",
    "Known load (Ω)",
    0.0,
    "0 finds the zero offset, and a resistor's value the gain.",
    minimum=0,
    maximum=1e6,
)


class BenchCommands(Part):
    """The bench stays open from one job to the next, and only the worker's thread uses it."""

    def __init__(self, window: "Window") -> None:
        super().__init__(window)
        self.catalog, self.panel = window.catalog, window.panel
        self.bench = Bench(self.catalog)

    def start(
        self,
        text: str,
        work: Callable[[Job], Any],
        done: Callable[[Any], object] = lambda result: None,
        rig: Rig | None = None,
    ) -> None:
        """Do a job on the bench as the panel describes it."""
        chosen = rig or self.panel.rig()

        def on_bench(job: Job) -> Any:
            self.bench.use(chosen)
            return work(job)

        if not self.worker.busy:
            self.notice.hide()
        self.worker.start(text, on_bench, done)

    def run_or_stop(self) -> None:
        """Do what the big button says."""
        self.stop() if self.worker.busy else self.run()

    def stop(self) -> None:
        """End the job, or a replay."""
        self.worker.stop()
        self.window.trace_view.end_replay()

    def run(self) -> None:
        """Record the panel's setup, or its sweep."""
        if focused := QApplication.focusWidget():
            focused.clearFocus()  # This ends an entry that is still being typed.
            focused.setFocus()
        setup, amount = self.panel.setup(), self.panel.amount_form.values
        self.panel.remember()
        if self.panel.is_sweep:
            self.sweep(self.panel.plan())
        else:
            self.record(
                [setup],
                int(amount["count"]),
                warmup=int(amount["warmup"]),
                gap_s=float(amount["gap_s"]),
            )

    def record(
        self,
        setups: list[Setup],
        count: int,
        done: Callable[[list[int]], object] = lambda ids: None,
        rig: Rig | None = None,
        **options: Any,
    ) -> None:
        """Record setups one after the other."""
        writer = self.document.writer()
        self.start(
            "Starting",
            lambda job: [record_run(self.bench, s, writer, job, count, **options) for s in setups],
            done,
            rig,
        )

    def sweep(self, plan: Plan, sweep_id: str = "") -> None:
        """Run a plan, and then show the comparison."""
        boards = {str(each.board) for each in plan.expand(self.catalog).setups}
        writer = self.document.writer()
        # The panel's ports belong to its own board.
        rig = None if boards == {self.panel.board} else Rig()
        self.start(
            "Starting",
            lambda job: Sweep(self.bench, plan, writer, sweep_id).run(job),
            lambda _: self.window.show_comparison(),
            rig,
        )

    def choose_plan(self) -> None:
        """Ask for a plan, and run it."""
        hardware.choose_plan(
            self.window, self.catalog, self.panel.board, self.window.guarded(self.sweep)
        )

    def resume(self) -> None:
        """Go on with the session's unfinished sweep."""
        if not self.document.session or not (found := stored_plan(self.document.session)):
            raise InputError("This session has no unfinished sweep. Start a new one.")
        self.sweep(found[1], found[0])

    def monitor(self) -> None:
        """Record the meter alone, until Stop."""
        writer, board = self.document.writer(), self.panel.board
        self.start("Starting", lambda job: monitor(self.bench, writer, job, board))

    def copy_command(self) -> None:
        """Put the command that runs the panel's setup on the clipboard."""
        count = int(self.panel.amount_form.values["count"])
        command = command_for(self.catalog, self.panel.setup(), self.panel.rig(), count)
        QApplication.clipboard().setText(command)
        self.notice.tell(f"Copied: {command}")

    def disconnect(self) -> None:
        """Release the ports, for another program."""
        self.start("Disconnecting", lambda job: self.bench.close())

    def find_ports(self) -> None:
        """Fill in the ports of board and meter."""
        board, meter = self.panel.board, self.panel.rig().meter

        def look(job: Job) -> dict[str, str]:
            self.bench.close()
            return tell_apart(self.catalog, board, meter, usb_ports(), job)

        def fill(found: dict[str, str]) -> None:
            forms = {"board": self.panel.connection_form, "meter": self.panel.meter_form}
            for role, port in found.items():
                forms[role].choose(port=port)
            self.notice.tell(
                " ".join(
                    f"The {role} {f'is on {found[role]}' if role in found else 'was not found'}."
                    for role in forms
                )
            )

        self.start("Looking for ports", look, fill)

    def doctor(self) -> None:
        """Check the bench with one transaction of the panel's setup."""
        setup = self.panel.setup()

        def show(checkup: Checkup) -> None:
            def save(path: Path) -> None:
                with replacing(path, overwrite=True) as draft:
                    draft.write_text(checkup.report(), "utf-8")

            hardware.show_checkup(self.window, checkup, self.window.guarded(save))

        self.start("Checking", lambda job: examine(self.bench, setup, job), show)

    def security(self) -> None:
        """Read the chip's security state, without flashing."""
        setup = self.panel.setup()

        def show(state: Values) -> None:
            if not state:
                raise InputError(
                    "This board has no security state to read. Choose an Espressif one."
                )
            hardware.show_checkup(self.window, Checkup(setup, security=state), None)

        self.start(
            "Reading eFuses",
            lambda job: self.bench.board(str(setup.board), job).security_state(job),
            self.window.guarded(show),
        )

    def wiring(self) -> None:
        """Show how to connect board, sensor and bridge."""
        hardware.show_wiring(self.window, self.catalog, self.panel.board, self.panel.rig().meter)

    def flash(self) -> None:
        """Flash a bridge, the bundled firmware, or the user's images."""
        real = [p for p in self.catalog.profiles.values() if p.usb_ids]
        settings = (
            Setting(
                "board",
                "Device",
                "bridge-uno",
                choices=tuple(Choice(p.name, p.title, p.description) for p in real),
            ),
            Setting("port", "Port", "", picker="port"),
            Setting(
                "images",
                "Your own build",
                "",
                "An ESP-IDF build folder, or OFFSET:FILE. Empty for ours.",
                picker="folder",
            ),
            Setting(
                "backup", "Back up flash to", "", "A new file. Espressif chips only.", picker="file"
            ),
        )

        def write(values: Values) -> None:
            images, backup = [str(values["images"])] * bool(values["images"]), str(values["backup"])

            def work(job: Job) -> None:
                self.bench.close()
                with Bench(self.catalog, Rig({"port": values["port"]})) as bench:
                    bench.board(str(values["board"]), job).flash(
                        job, images, Path(backup) if backup else None
                    )

            self.start("Flashing", work, lambda _: self.notice.tell("Flashed."))

        ask_values(self.window, "Flash", settings, write)

    def calibrate(self) -> None:
        """Find the meter's offset or gain, and enter it in the panel."""

        def work(job: Job, load_ohm: float) -> Values:
            self.bench.close_meter()
            if (meter := self.bench.meter()) is None:
                raise InputError("There is no meter to calibrate. Choose one.")
            return calibrate(meter, job, load_ohm or None)

        def take(found: Values) -> None:
            self.panel.meter_form.choose(**found)
            self.notice.tell(
                " ".join(f"The meter's {name} is now {value}." for name, value in found.items())
            )

        def begin(values: Values) -> None:
            self.start("Calibrating", lambda job: work(job, float(values["load_ohm"])), take)

        text = (
            "Disconnect the board. "
            "Calibrate once with nothing in its place, then once with a precise resistor."
        )
        ask_values(self.window, "Calibrate", [_LOAD], begin, above=[label(text, wrap=True)])
