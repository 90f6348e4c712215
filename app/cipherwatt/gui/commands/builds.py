"""The commands that build a virtual board's firmware with the user's library configuration."""

from functools import partial

from cipherwatt.bench import builds
from cipherwatt.bench.discovery.catalog import DEFAULT_BOARD
from cipherwatt.bench.interfaces.building import Build
from cipherwatt.gui.commands.part import Part, Shared
from cipherwatt.gui.dialogs import building
from cipherwatt.gui.dialogs.basic import ask_values
from cipherwatt.gui.form import Form, plain
from cipherwatt.gui.setup_panel import SetupPanel
from cipherwatt.gui.widgets import label
from cipherwatt.model.errors import CipherWattError, InputError, Stopped
from cipherwatt.model.settings import Choice, Setting, Values
from cipherwatt.model.setup import MAIN_SETTINGS, Setup


class BuildCommands(Part):
    """A build is a job, so the status bar shows its progress and Stop ends it."""

    def __init__(self, shared: Shared, panel: SetupPanel) -> None:
        super().__init__(shared)
        self._panel = panel
        self._entered: Values = {}
        """The last entries, since a configuration is often edited and built again."""

    def build(self) -> None:
        """Ask what to build."""
        self.worker.require_idle()
        self._panel.finish_entry()
        self._ask(self._entered)

    def _ask(self, entered: Values, error: CipherWattError | None = None) -> None:
        taken = [build.name for build in self._stored()]
        settings = partial(building.settings, self.catalog, self._panel.board, taken)
        form = Form(plain(settings), entered)
        building.ask_build(self.owner, form, partial(self._start, form), error)

    def _stored(self) -> list[Build]:
        return builds.builder_of(self.catalog, DEFAULT_BOARD).builds()

    def _start(self, form: Form, values: Values) -> None:
        self._entered = {
            name: value for name, value in form.chosen.items() if name not in ("board", "force")
        }
        board = str(values.get("board", self._panel.board))
        builder, setup = builds.builder_of(self.catalog, board), None
        if values["kind"] == building.MINIMAL:
            setup = self._minimal_setup()
        request = building.request_from(values, setup)

        def failed(error: CipherWattError) -> None:
            if not isinstance(error, Stopped):
                self._ask(form.chosen, error)

        self.notice.hide()
        show = partial(self._show, board, setup)
        self.worker.start("Building", partial(builder.build, request), show, failed)

    def _minimal_setup(self) -> Setup:
        """Keep the panel's workload as it is, and of the board's options those that were chosen."""
        shown, kept = self._panel.setup().values(), self._panel.setup_form.stated
        able = self.catalog.capabilities[self._panel.board]
        declared = self.catalog.workloads[str(shown["workload"])].settings(able, shown)
        for name in (*MAIN_SETTINGS, *(setting.name for setting in declared)):
            if name in shown:
                kept[name] = shown[name]
        return builds.minimal_setup(self.catalog, kept)

    def _show(self, board: str, setup: Setup | None, build: Build) -> None:
        form = self._panel.setup_form
        form.refresh()

        def use() -> None:
            if setup is None:
                form.choose(board=board, sdk=build.name)
            else:
                self._panel.load(builds.setup_on(self.catalog, build, setup))
            form.reveal("sdk")

        building.show_build(
            self.owner, build, self.catalog.profile(board), self.worker.guarded(use)
        )

    def remove(self) -> None:
        """Ask which stored build to delete."""
        self.worker.require_idle()
        if not (stored := self._stored()):
            raise InputError("There are no builds.", "Make one with Bench > Build firmware.")

        def delete(values: Values) -> None:
            name, form = str(values["build"]), self._panel.setup_form
            builds.builder_of(self.catalog, DEFAULT_BOARD).remove(name)
            if form.chosen.get("sdk") == name:
                del form.chosen["sdk"]
            form.refresh()
            self.notice.tell(f"Removed the build {name}.")

        choices = tuple(Choice(build.name, help=builds.about(build)) for build in stored)
        form = Form(plain([Setting("build", "Build", stored[0].name, choices=choices)]))
        note = label("Runs keep their own copy of the configuration.", "muted", wrap=True)
        ask_values(self.owner, "Remove a build", form, "Remove", delete, [], [note], cautious=True)
