"""How the hardware is reached, and the board and meter while they are open."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from cipherwatt.bench.discovery.catalog import Catalog
from cipherwatt.bench.interfaces.board import Board, BoardState
from cipherwatt.bench.interfaces.meter import Meter, Power
from cipherwatt.bench.interfaces.outcome import PhaseLog, SerialLog
from cipherwatt.bench.interfaces.services import Simulator
from cipherwatt.bench.running import power
from cipherwatt.bench.running.acquisition import Acquisition
from cipherwatt.model import guard
from cipherwatt.model.attachments import Detail
from cipherwatt.model.defaults import DEFAULTS
from cipherwatt.model.errors import InputError
from cipherwatt.model.finding import Finding
from cipherwatt.model.job import Job
from cipherwatt.model.profile import Profile
from cipherwatt.model.settings import Setting, Values, parse_all
from cipherwatt.model.setup import Setup
from cipherwatt.model.timers import sharpen_timers

_log = logging.getLogger(__name__)
DEFAULT_METER: str = DEFAULTS["meter"]
NO_METER = "none"


@dataclass(frozen=True, repr=False)
class Rig:
    """How board and meter are reached. It may hold passwords, so it is never stored or logged.

    With no `meter` named, an INA219 is used if there are settings for one, here or from the board.
    """

    connection: Values = field(default_factory=dict)
    meter: str = ""
    meter_settings: Values = field(default_factory=dict)


def check_pairing(state: BoardState, acquisition: Acquisition | None) -> None:
    """Refuse a real meter on a simulated board."""
    if state.simulated and acquisition is not None and not acquisition.info.simulated:
        fix = "Choose a real board, or leave the meter's port empty."
        raise InputError("A real meter cannot measure a simulated board.", fix)


def _checked(settings: Sequence[Setting], given: Values, owner: str) -> Values:
    """Validate how something is reached, and log that without its secrets."""
    values = parse_all(settings, given, owner)
    public = {setting.name: values[setting.name] for setting in settings if not setting.secret}
    _log.info("%s: %s", owner, guard.stored(public))
    return values | {name: guard.revealed(value) for name, value in public.items()}


class Bench(AbstractContextManager["Bench"]):
    """Keeps one board and its meter open from run to run. One thread uses it at a time."""

    def __init__(self, catalog: Catalog, rig: Rig | None = None) -> None:
        sharpen_timers()
        self.catalog = catalog
        self.rig = rig or Rig()
        self._board: Board | None = None
        self._acquisition: Acquisition | None = None
        self._profile: Profile | None = None
        """Of the board that is wired to the meter, whether or not it is open."""
        self._power: Power | None = None
        """That of the open meter."""
        self._supply_v: float | None = None

    def __exit__(self, *exception: object) -> None:
        self.close()

    def use(self, rig: Rig) -> None:
        """Change the rig, and close only what the change touches."""
        if rig.connection != self.rig.connection:
            self.close()
        elif rig != self.rig:
            self.close_meter()
        self.rig = rig

    def simulate_supply(self, supply_v: float | None) -> None:
        """Measure a simulated board at this voltage, unless the rig names one. None is its own."""
        if supply_v != self._supply_v and self._profile is not None and self._profile.simulated:
            self.close_meter()
        self._supply_v = supply_v

    def board(self, name: str, job: Job) -> Board:
        """Return the board, open. Another that was open is closed first."""
        profile = self.catalog.profile(name)
        self._drop_failed_meter()
        if self._board is None or self._board.profile.name != profile.name:
            self.close()
            self._profile, board = profile, self._unopened(profile)
            if not board.brings_meter():
                self._power_up(job)
            self._open(board, job)
        assert self._board is not None
        return self._board

    def check_setup(self, setup: Setup, job: Job) -> list[Finding]:
        """Ask the board what a setup needs, without opening anything."""
        board = self._unopened(self.catalog.profile(str(setup.board)))
        return board.check_setup(setup.revealed(), job)

    def meter(self) -> Meter | None:
        """Return the rig's meter, not yet open; None if it has none."""
        if self.rig.meter == NO_METER:
            return None
        offered = self._board.meter_settings() if self._board else {}
        if offered and self._supply_v and self._profile and self._profile.simulated:
            point = f"{self._supply_v:g} V"
            offered = {**offered, "measuring_point": point, "supply_v": self._supply_v}
        if not (self.rig.meter or offered or self.rig.meter_settings):
            return None
        name = self.rig.meter or DEFAULT_METER
        given = {key: value for key, value in self.rig.meter_settings.items() if value != ""}
        settings = self.catalog.meter_settings(name, {**offered, **given})
        names = {setting.name for setting in settings}
        fitting = {key: value for key, value in offered.items() if key in names}
        values = _checked(settings, fitting | given, f"The meter {name}")
        meter = self.catalog.meters[name](values)
        power.check_voltage(meter.supply_switch(), self._profile)
        self._simulator.connect_meter(name, values)
        return meter

    def acquisition(self, job: Job) -> Acquisition | None:
        """Return the meter's stream, restarted if it had failed; None without a meter."""
        self._drop_failed_meter()
        if self._acquisition is None and (meter := self.meter()):
            self._acquisition, self._power = Acquisition(meter, job), meter.supply_switch()
            _log.info("The meter is open: %s", self._acquisition.info)
        return self._acquisition

    def make_ready(self, setup: Setup, job: Job) -> BoardState:
        """Open board and meter, and prepare the board."""
        board = self.board(str(setup.board), job)
        acquisition = self.acquisition(job)  # A meter that fails is refused before any flashing.
        if self._power is not None and self._power.cold_boot:
            self.cold_boot(job)
            job.sleep(power.BOOT_S)
            if self._board is None:
                self._open(board, job)
        state = board.prepare(setup.revealed(), job)
        _log.info("The board is ready: %s", state)
        check_pairing(state, acquisition)
        return state

    def watch(self, board: str | None, job: Job) -> Acquisition:
        """Return the meter's stream. `board` is opened only for its meter or its log."""
        profile = self.catalog.profile(board) if board else None
        kind = self.catalog.boards[profile.plugin] if profile else Board
        if profile and (kind.brings_meter() or kind.reports_phases()):
            self.board(profile.name, job)
        elif profile != self._profile:
            if self._power is not None:
                self.close()
            self._profile = profile
        if (acquisition := self.acquisition(job)) is None:
            raise InputError("No meter is chosen.", "Choose a meter and its port.", code="no-meter")
        return acquisition

    def phase_log(self, board: str | None) -> PhaseLog | None:
        """Return the log of the board that `watch` has opened, if it has one."""
        return found.phase_log() if (found := self._watched(board)) else None

    def serial_log(self, board: str | None) -> SerialLog | None:
        """Return what the open board prints, if that is read."""
        return found.serial_log() if (found := self._watched(board)) else None

    def _watched(self, board: str | None) -> Board | None:
        is_open = self._board is not None and self._board.profile == self._profile
        return self._board if board and is_open else None

    def cold_boot(self, job: Job) -> None:
        """Switch the board off and on while the meter runs, if its settings ask for that."""
        if self._power is not None and self._power.cold_boot:
            board = self._board  # One with a log stays open, to catch the boot.
            if board is None or (board.phase_log() is None and board.serial_log() is None):
                self._close_powered_board()
            power.cycle(self._power, job)

    def simulated_details(self, job: Job) -> tuple[Detail, ...]:
        """Return what a simulator saw of the transaction that has just ended."""
        return self._simulator.details(job)

    @property
    def _simulator(self) -> Simulator:
        """The open board's. A real board gets the base class, which does nothing."""
        board = self._board
        offered = board.services(board.profile) if board else ()
        return next((kind for kind in offered if issubclass(kind, Simulator)), Simulator)(board)

    @property
    def can_copy(self) -> bool:
        """Whether the open board is simulated, so that a sweep may use several at once."""
        return self._simulator.copy_board() is not None

    def copy(self, job: Job) -> "Bench | None":
        """Return a second bench with an open copy of the board, if the board can be copied."""
        board = self._simulator.copy_board()
        if board is None or self.rig.meter_settings.get("port"):
            return None
        bench = Bench(self.catalog, self.rig)
        bench._profile, bench._supply_v = self._profile, self._supply_v
        bench._open(board, job)
        return bench

    def fast_forward(self, enabled: bool) -> None:
        """Let an open, simulated board run ahead of the wall clock, or end that."""
        self._simulator.fast_forward(enabled)

    def close_meter(self) -> None:
        """Release the meter, so that something else can use its port."""
        try:
            self._close_powered_board()
        finally:
            acquisition, self._acquisition, self._power = self._acquisition, None, None
            if acquisition is not None:
                acquisition.close()

    def close(self) -> None:
        """Release meter and board. The next use opens them again."""
        try:
            self.close_meter()
        finally:
            self._close_board()

    def _unopened(self, profile: Profile) -> Board:
        settings = self.catalog.connection_settings(profile.name)
        connection = _checked(settings, self.rig.connection, f"The connection to {profile.name}")
        port = connection.get("port")
        if port and self.rig.meter != NO_METER and port == self.rig.meter_settings.get("port"):
            raise InputError(f"Board and meter cannot both be on {port}.", "Use two ports.")
        return self.catalog.boards[profile.plugin](profile, connection)

    def _power_up(self, job: Job) -> None:
        kind = self.catalog.meters.get(self.rig.meter, Meter)
        can_supply = kind.supply_switch is not Meter.supply_switch
        if can_supply and (meter := self.meter()) and meter.supply_switch():
            job.progress("Switching the board on", None)
            self.acquisition(job)
            job.sleep(power.BOOT_S)

    def _drop_failed_meter(self) -> None:
        if self._acquisition is not None and self._acquisition.failure is not None:
            self.close_meter()

    def _close_powered_board(self) -> None:
        """Close the board before it loses power, unless the meter is part of it."""
        if self._power is not None and self._board is not None and not self._board.brings_meter():
            self._close_board()

    def _close_board(self) -> None:
        board, self._board = self._board, None
        if board is not None:
            board.close()

    def _open(self, board: Board, job: Job) -> None:
        try:
            board.open(job)
        except BaseException:
            board.close()
            raise
        self._board = board
