"""The left of the window: what to measure, with what, and the Run button."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import Signal

from cipherwatt.analysis.labels import counted, listed
from cipherwatt.analysis.setting_table import SettingTable
from cipherwatt.bench.discovery.catalog import Catalog
from cipherwatt.bench.plans.expansion import Expansion
from cipherwatt.bench.plans.pacing import rough_duration_s
from cipherwatt.bench.plans.plan import PRECISION, SWEEP_WARMUP, Plan
from cipherwatt.bench.running.bench import DEFAULT_METER, NO_METER, Rig
from cipherwatt.bench.running.runner import COUNT, GAP, WARMUP, usual_warmup
from cipherwatt.gui.background import Background
from cipherwatt.gui.dialogs.results import quantum_safety
from cipherwatt.gui.form import Form, plain
from cipherwatt.gui.memory import Memory
from cipherwatt.gui.search import Hit, SearchBox
from cipherwatt.gui.widgets import (
    Surface,
    button,
    column,
    frame,
    label,
    row,
    scrolled,
    set_role,
    tip,
)
from cipherwatt.model.errors import InputError
from cipherwatt.model.run import Run
from cipherwatt.model.settings import Choice, Setting, Value, Values
from cipherwatt.model.setup import Setup
from cipherwatt.model.units import duration

_NAMED_CHANGES = 3


class SetupPanel(Surface):
    """Each form offers only what can work with the choices above it."""

    pressed = Signal()
    connect_wanted = Signal()

    def __init__(self, catalog: Catalog, memory: Memory) -> None:
        super().__init__("panel")
        self._catalog, self._memory = catalog, memory
        self._busy = self.runs_product = False
        self.planning = Background(self)
        """Expands plans. That takes seconds for a large one, and must not delay the views."""
        self._expanded: tuple[object, Expansion | InputError] | None = None
        self.setup_form = Form(self._declare_setup, memory.values("setup"), sweepable=True)
        self.connection_form = Form(plain(self._connection_settings), memory.values("connection"))
        self.meter_form = Form(plain(self._meter_settings), memory.values("meter"))
        self.amount_form = Form(plain(self._amount_settings), memory.values("amount"))
        forms = self.setup_form, self.connection_form, self.meter_form, self.amount_form
        self._forms = dict(zip(("setup", "connection", "meter", "amount"), forms, strict=True))
        self._connection_title = label("CONNECTION", "section")
        self._about = label(role="muted", wrap=True)
        self._level, self.also_changed = label(wrap=True), label(role="warning", wrap=True)
        self.run_button = button("Run", self.pressed.emit, "primary", "Run (F5) or stop (Esc)")
        self.run_button.setMinimumHeight(36)
        help = "Set up a real board and its meter, step by step."
        self.connect_button = button("Connect hardware…", self.connect_wanted.emit, help=help)
        self.connect_button.setMinimumHeight(36)
        self.search = SearchBox(self.setup_form)
        self.search.picked.connect(self._take)
        body = column(
            self.search,
            self.setup_form,
            self._about,
            self._connection_title,
            self.connection_form,
            label("METER", "section"),
            self.meter_form,
            label("REPETITIONS", "section"),
            self.amount_form,
            None,
            margins=(12, 10, 12, 4),
            spacing=5,
        )
        buttons = row(self.connect_button, self.run_button, grow=[self.run_button])
        footer = frame(column(self.also_changed, self._level, buttons, margins=12), "footer")
        self._area = scrolled(body)
        self.setLayout(column(self._area, footer, spacing=0))
        self.setMinimumWidth(330)
        self._shown_board = self._shown_port = ""
        for form in (self.connection_form, self.amount_form):
            self.setup_form.changed.connect(form.refresh)
        for form in self._forms.values():
            form.changed.connect(self._update)
        self._update()

    @property
    def board(self) -> str:
        """The chosen board."""
        return str(self.setup_form.values["board"])

    @property
    def is_sweep(self) -> bool:
        """Whether Run makes a sweep."""
        return bool(self.setup_form.several or self.amount_form.values[PRECISION.name])

    @property
    def count(self) -> int:
        """The number of transactions, for a run that cannot choose its own."""
        return int(self.amount_form.values[COUNT.name] or COUNT.default)

    def is_simulated(self, shown: Sequence[Run]) -> bool:
        """Whether any run in view is simulated or, while there is none, the chosen board."""
        if shown:
            return any(run.info.origin == "simulated" for run in shown)
        return self._catalog.profile(self.board).simulated

    def setup(self) -> Setup:
        """Return the setup, or raise the reason why an entry was refused."""
        for form in self._forms.values():
            if form.error:
                raise form.error
        return self._catalog.resolve(self.setup_form.values)

    def plan(self) -> Plan:
        """Return the sweep over what is ticked. Settings left alone follow each combination."""
        form, amount = self.setup_form, self.amount_form.values
        stated = form.stated
        kept = {name: [stated[name]] for name in form.chosen if name in stated}
        return Plan(
            settings=kept | form.several,
            count=self.count,
            warmup=int(amount["warmup"]),
            gap_s=float(amount["gap_s"]),
            precision_percent=float(amount[PRECISION.name]),
        )

    def rig(self) -> Rig:
        """Return how board and meter are reached. What was not chosen is left to the board."""
        meter, chosen = str(self.meter_form.values["meter"]), self.meter_form.stated
        chosen.pop("meter", None)
        return Rig(dict(self.connection_form.values), meter, chosen)

    def load(self, setup: Setup) -> None:
        """Show a setup. Values that are defaults stay defaults, and follow later changes."""
        wanted = self._catalog.resolve(self._catalog.completed(setup.values())).values()
        chosen = dict(wanted)
        for name in wanted:
            rest = {other: value for other, value in chosen.items() if other != name}
            if name != "board" and self._catalog.form(rest).values == wanted:
                chosen = rest
        self.setup_form.load(chosen)

    def finish_entry(self) -> None:
        """Take what is still being typed, and what has changed in the setup's files."""
        for form in self._forms.values():
            form.finish_entry()
        if not any(form.error for form in self._forms.values()):
            self.setup_form.refresh()  # A file that it names may have changed.

    def show_busy(self, busy: bool) -> None:
        """Turn the button into Stop, or back."""
        self._busy = busy
        set_role(self.run_button, "stop" if busy else "primary")
        self._update()

    def show_product(self, runs_product: bool) -> None:
        """Choose whether Run is for the product, whose count is automatic unless it is entered."""
        if runs_product != self.runs_product:
            self.runs_product = runs_product
            self.amount_form.refresh()

    def remember(self) -> None:
        """Keep the choices for the next start."""
        self._memory.keep(**{name: form.public for name, form in self._forms.items()})

    def recall(self) -> None:
        """Go back to the setup and the repetitions that were last remembered."""
        for name in ("setup", "amount"):
            self._forms[name].load(self._memory.values(name))

    def _declare_setup(self, chosen: Values) -> tuple[Sequence[Setting], Values]:
        form = self._catalog.form(chosen)
        # What can only be flashed belongs in the flashing dialog.
        board, *rest = form.settings
        usable = tuple(choice for choice in board.choices if not choice.unavailable)
        rest = [
            self._open_keys(setting, chosen) if setting.name == "key" else setting
            for setting in rest
        ]
        # A file that can no longer be used stays chosen, so that the run is refused with the cause.
        files = (setting.name for setting in rest if setting.picker == "file")
        kept = {name: chosen[name] for name in files if name in form.refused and name in chosen}
        return (replace(board, choices=usable), *rest), form.values | kept

    def _open_keys(self, key: Setting, chosen: Values) -> Setting:
        """Also offer the keys that work once the default suite has adapted to them."""
        choices: list[Choice] = []
        usable: set[Value] = set()
        for choice in key.choices:
            # Forms are slow to fill, and one that has adapted also answers for similar keys.
            if choice.unavailable and choice.value not in usable:
                form = self._catalog.form({**chosen, key.name: choice.value})
                if form.values.get(key.name) == choice.value:
                    adapted = next(own for own in form.settings if own.name == key.name)
                    usable |= {own.value for own in adapted.choices if not own.unavailable}
            choices.append(replace(choice, unavailable="") if choice.value in usable else choice)
        return replace(key, choices=tuple(choices))

    def _connection_settings(self, chosen: Values) -> list[Setting]:
        """Unfold the settings whose names start with the chosen link."""
        prefix = f"{self.setup_form.values.get('link')}_"
        return [
            replace(setting, advanced=False) if setting.name.startswith(prefix) else setting
            for setting in self._catalog.connection_settings(self.board)
        ]

    def _amount_settings(self, chosen: Values) -> list[Setting]:
        is_sweep = self.runs_product or self.setup_form.several or chosen.get(PRECISION.name)
        count = int(chosen.get(COUNT.name) or COUNT.default)
        key = self.setup_form.values.get("key")
        usual = SWEEP_WARMUP.default if is_sweep else usual_warmup(key, count)
        warmup = replace(WARMUP, default=usual)
        options = (warmup, GAP, replace(PRECISION, unit="%", placeholder="Off"))
        automatic = replace(COUNT, default=0, minimum=0, placeholder="Automatic")
        folded = (replace(setting, advanced=True) for setting in options)
        return [automatic if self.runs_product else COUNT, *folded]

    def _meter_settings(self, chosen: Values) -> list[Setting]:
        meters, name = self._catalog.meters, str(chosen.get("meter", DEFAULT_METER))
        choices = [Choice(key, kind.title, kind.description) for key, kind in meters.items()]
        choices.append(Choice(NO_METER, "None", "Measure time only."))
        own = self._catalog.meter_settings(name, chosen, self.board) if name in meters else ()
        text = "The instrument or sensor that measures the board's current."
        if self.brings_meter(self.board):
            text += " This virtual board simulates the sensor that you choose."
            own = tuple(
                replace(setting, advanced=True) if setting.name == "port" else setting
                for setting in own
            )
        return [Setting("meter", "Meter", DEFAULT_METER, text, tuple(choices)), *own]

    def brings_meter(self, board: str) -> bool:
        """Whether a board comes with its meter, which then needs no port."""
        return self._catalog.boards[self._catalog.profile(board).plugin].brings_meter()

    def _reports_phases(self, board: str) -> bool:
        return self._catalog.boards[self._catalog.profile(board).plugin].reports_phases()

    def _take(self, hit: Hit) -> None:
        """Apply what the search found, or say why this board cannot do it."""
        form = self.setup_form
        if hit.name:
            for value in hit.values.values():
                form.fields[hit.name].edited.emit(value)
            form.reveal(hit.name)
            if hit.name in form.fields:
                self._area.ensureWidgetVisible(form.fields[hit.name])
            return
        chosen = {name: form.values[name] for name in ("board", "clock_mhz") if name in form.values}
        chosen |= hit.values
        if error := self._catalog.form(chosen).error:
            self._level.setText(str(error))
            set_role(self._level, "problem")
        else:
            form.load(chosen)

    def _update(self) -> None:
        if self.board != self._shown_board:
            self._change_board()
        if (port := str(self.connection_form.values.get("port", ""))) != self._shown_port:
            before, self._shown_port = self._shown_port, port
            if before:
                self.connection_form.forget_device()
                self.connection_form.refresh()
        is_needed = any(not setting.advanced for setting in self.connection_form.settings)
        self._connection_title.setVisible(is_needed)
        self.connection_form.setVisible(is_needed)
        self._show_followed()
        self._show_preview()

    def _show_preview(self) -> None:
        text, role, action, why = self._run_preview()
        action = "Run the product" if self.runs_product else action
        self._level.setText(text)
        self._level.setToolTip(tip(why))
        set_role(self._level, role)
        self.run_button.setText("Stop" if self._busy else action)

    def _show_followed(self) -> None:
        """Say what the last choice has changed besides, since that may be folded away."""
        form, changes = self.setup_form, []
        for setting in form.followed:
            name, value = setting.name, form.values[setting.name]
            table = SettingTable([Setup(descriptions={name: setting.describe(value)})])
            choice = next((own for own in setting.choices if own.value == value), Choice(value))
            shown = choice.short or choice.label or table.text(name, value) or "none"
            text = "another value" if setting.secret else shown
            changes.append(f"{table.title(name)} to {text}")
        named = changes
        if len(changes) > _NAMED_CHANGES:
            named = changes[: _NAMED_CHANGES - 1]
            named.append(counted(len(changes) - len(named), "other setting"))
        self.also_changed.setText(f"Also changed: {listed(named)}." if changes else "")
        self.also_changed.setToolTip(tip("\n".join(changes)))
        self.also_changed.setVisible(bool(changes))

    def _change_board(self) -> None:
        before, self._shown_board = self._shown_board, self.board
        profile = self._catalog.profile(self.board)
        self._about.setText(profile.description)
        if before and self.brings_meter(self.board) != self.brings_meter(before):
            self.meter_form.chosen.pop("port", None)  # A real port is no use to a virtual bench.
            self.connection_form.chosen.pop("port", None)
        if before and self._reports_phases(self.board) != self._reports_phases(before):
            self.connection_form.chosen.pop("port", None)  # A phase log is not a firmware link.
        self.connection_form.forget_device()
        self.connection_form.refresh()
        self.meter_form.refresh()

    def _run_preview(self) -> tuple[str, str, str, str]:
        """Return a line on what Run would do, its look, the button's text, and a tooltip."""
        try:
            setup = self.setup()
            if not self.is_sweep:
                why = "The security level is that of the weakest of key, key exchange and cipher."
                return *_level(self._catalog, setup), "Run", why
            plan = self.plan()
        except InputError as error:
            return str(error), "problem", "Run", ""
        found = self._expansion(plan, setup)
        if found is None:
            return "Counting the setups…", "muted", "Run", ""
        if isinstance(found, InputError):
            return str(found), "problem", "Run", ""
        count = len(found.setups)
        text = f"Takes about {duration(rough_duration_s(plan, found.setups, self._catalog))}."
        if self.runs_product:  # How many runs follow depends on the results.
            text = f"{counted(count, 'setup')}, then the events and the changes."
        if found.dropped:
            text += f" Skips {counted(len(found.dropped), 'unsupported combination')}."
        reasons = "\n".join(list(dict.fromkeys(dropped.reason for dropped in found.dropped))[:12])
        return text, "muted", f"Run {counted(count, 'setup')}", reasons

    def _expansion(self, plan: Plan, first: Setup) -> Expansion | InputError | None:
        """Return None until it is known. `first` changes when a file that the plan names does."""
        asked = plan.settings, first
        if self._expanded is not None and self._expanded[0] == asked:
            return self._expanded[1]

        def work() -> Expansion | InputError:
            try:
                return plan.expand(self._catalog)
            except InputError as error:
                return error

        def done(found: Expansion | InputError) -> None:
            self._expanded = asked, found
            self._show_preview()

        self.planning.request(self, work, done)
        return None


def _level(catalog: Catalog, setup: Setup) -> tuple[str, str]:
    if (security := catalog.security(setup)) is None:
        return "Security level: unknown", "muted"
    if not security.bits:
        return "No security", "warning"
    text = f"{security.bits}-bit security"
    if security.deprecated:
        return f"{text}, deprecated", "warning"
    return ", ".join(filter(None, (text, quantum_safety(security)))), "ok"
