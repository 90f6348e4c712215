"""The commands on the run in the plot."""

from cipherwatt.analysis.comparison import BATTERY, battery_life_s
from cipherwatt.analysis.labels import run_labels
from cipherwatt.gui.dialogs.basic import ask_text, ask_values
from cipherwatt.gui.part import Part
from cipherwatt.gui.widgets import column, label, scrolled
from cipherwatt.model.errors import InputError
from cipherwatt.model.events import Mark
from cipherwatt.model.run import Run
from cipherwatt.model.settings import Setting, Values
from cipherwatt.model.units import duration


class RunCommands(Part):
    """Changes go straight into the session."""

    def pin(self) -> None:
        """Set all other runs against this one, or end that."""
        run = self._run()
        self.document.pin(None if self.document.pinned_id == run.id else run.id)

    def rename(self) -> None:
        """Ask for the run's name."""
        run = self._run()
        name = Setting("name", "Name", "", "Left empty, the run goes by its setup.")
        change = self.window.guarded(
            lambda values: self._change(run, name=str(values["name"]).strip())
        )
        ask_values(self.window, "Rename", [name], change, {"name": run.info.name})

    def annotate(self) -> None:
        """Edit the run's notes."""
        run = self._run()
        ask_text(
            self.window,
            "Notes on this run",
            run.info.notes,
            self.window.guarded(lambda text: self._change(run, notes=text)),
        )

    def annotate_session(self) -> None:
        """Edit the session's notes."""
        notes = self.document.session.notes if self.document.session else ""
        ask_text(
            self.window,
            "Notes on the session",
            notes,
            self.window.guarded(lambda text: self.document.writer().set_notes(text)),
        )

    def hide(self) -> None:
        """Take the run out of table, charts and report, or bring it back."""
        run = self._run()
        self._change(run, hidden=not run.info.hidden)
        if not run.info.hidden and not self.window.table.shows_hidden:
            self.document.show(next((r.id for r in self.document.runs if not r.info.hidden), None))

    def mark(self) -> None:
        """Name the moment under the pointer, or else the middle of the view."""
        run, view = self._run(), self.window.trace_view
        pointer, scene = view.canvas.pointer, view.scene
        time_s = view.canvas.time_at(pointer.x()) if pointer else (scene.start_s + scene.end_s) / 2
        settings = (Setting("text", "Name", "Mark"), Setting("time_s", "At (s)", 0.0, minimum=0))

        def add(values: Values) -> None:
            self._change(
                run, marks=(*run.info.marks, Mark(float(values["time_s"]), str(values["text"])))
            )

        ask_values(
            self.window,
            "Add a mark",
            settings,
            self.window.guarded(add),
            {"time_s": round(max(time_s, 0.0), 6)},
        )

    def clear_marks(self) -> None:
        """Remove the marks in view."""
        run, scene = self._run(), self.window.trace_view.scene
        self._change(
            run,
            marks=tuple(m for m in run.info.marks if not scene.start_s <= m.time_s <= scene.end_s),
        )

    def reuse(self) -> None:
        """Put the run's setup into the panel."""
        setup = self._run().info.setup
        if setup.workload is None:
            raise InputError("This run has no setup. Choose one that was recorded here.")
        self.window.panel.setup_form.load(self.window.catalog.resolve(setup.values()).values())

    def replay(self) -> None:
        """Play the run as if it were live."""
        self._run()
        self.window.show_trace()
        self.window.trace_view.replay()

    def battery(self) -> None:
        """Show how long a battery lasts with each run's transactions."""
        self._run()
        results, lives = self.document.visible_results, label()
        names = run_labels([each.run for each in results])

        def work_out() -> None:
            lines = []
            for name, result in zip(names, results, strict=True):
                life_s = battery_life_s(result, *map(float, form.values.values()))
                simulated = " (simulated)" * (result.run.info.origin == "simulated")
                lines.append(
                    f"{duration(life_s) if life_s else 'not known':<12}\t{name}{simulated}"
                )
            lives.setText("\n".join(lines))

        note = label("Waking, joining a network and self-discharge are not counted.", "muted")
        above = [note, scrolled(column(lives, None))]
        above[1].setMinimumHeight(160)
        form = ask_values(
            self.window,
            "Battery life",
            BATTERY,
            lambda values: self.memory.keep(battery=dict(values)),
            self.memory.values("battery"),
            above,
        )
        form.changed.connect(work_out)
        work_out()

    def _run(self) -> Run:
        if (run := self.document.run(self.document.shown_id)) is None:
            raise InputError("There is no run yet. Press Run, or open a session.")
        return run

    def _change(self, run: Run, **fields: object) -> None:
        self.document.writer().update_run(run.id, **fields)
        self.document.poll()
