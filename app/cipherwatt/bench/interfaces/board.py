"""The interface of a board plugin."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from cipherwatt.bench.interfaces.outcome import PhaseLog, SerialLog
from cipherwatt.bench.interfaces.services import Service
from cipherwatt.model.errors import InputError
from cipherwatt.model.finding import Finding
from cipherwatt.model.job import Job
from cipherwatt.model.profile import Capabilities, Profile
from cipherwatt.model.settings import Setting, Values
from cipherwatt.model.setup import Setup

S = TypeVar("S", bound=Service)


@dataclass(frozen=True)
class BoardState:
    """What a board says that it really runs, which is what gets stored."""

    simulated: bool = False
    clock_mhz: int | None = None
    conditions: Values = field(default_factory=dict)
    """Link, baud rate, power saving: runs that differ in these are never pooled."""
    provenance: Values = field(default_factory=dict)
    """Firmware and library versions, `image_sha256`, `flash_bytes` and the like.

    A text whose name ends in `_note` is shown below the results, once for all runs that have it.
    `ranking_note` also goes with any verdict between this run and one that does not have it.
    """
    flashed: bool = False
    """Whether the board had to be flashed."""
    warnings: tuple[str, ...] = ()
    """Warnings about this setup on this board. They are stored with the run."""
    built_in: tuple[Setting, ...] = ()
    """Declares those `conditions` that are fixed in this firmware, and options in others."""
    twin: Values = field(default_factory=dict)
    """The choices that give a virtual board what is fixed in this firmware, such as its SDK."""

    @property
    def fixed_values(self) -> Values:
        """The settings with which a virtual board stands for this firmware."""
        built_in = {setting.name: self.conditions[setting.name] for setting in self.built_in}
        return {**self.twin, **built_in}


@dataclass(frozen=True)
class Restored:
    """The backup that a board holds again, and the backup of what that replaced."""

    source: Path
    backup: Path | None = None


class Board(ABC):
    """A device under test. Constructing one touches no hardware; one thread uses it."""

    def __init__(self, profile: Profile, connection: Values) -> None:
        self.profile = profile
        self.connection = connection
        """A validated value for each of `connection_settings`."""

    @classmethod
    def services(cls, profile: Profile) -> tuple[type[Service], ...]:
        """Name the classes that serve workloads on this board, the most usual first."""
        return ()

    @classmethod
    def capabilities(cls, profile: Profile) -> Capabilities:
        """List the suites, keys and so on that the board has, without touching it.

        "workloads" may name some that it runs besides those that its services allow.
        """
        return {}

    @classmethod
    def narrowed(cls, profile: Profile, chosen: Values) -> Capabilities:
        """Return the capabilities that a choice, such as a build of the firmware, replaces."""
        return {}

    def service(self, kind: type[S]) -> S:
        """Return one of the open board's services."""
        for service in self.services(self.profile):
            if issubclass(service, kind):
                return service(self)
        cause = f"{self.profile.title} does not have {kind.title}."
        raise InputError(cause, "Choose another workload.", code="unsupported-setting")

    @classmethod
    def connection_settings(cls, profile: Profile) -> tuple[Setting, ...]:
        """Declare how the board is reached ("port", credentials). These are not part of a setup."""
        return ()

    @classmethod
    def settings(cls, profile: Profile, chosen: Values) -> tuple[Setting, ...]:
        """Declare the board's options in a setup, such as link and accelerators.

        The rules of `Workload.settings` hold. These come after the workload's settings.
        """
        return ()

    @classmethod
    def defaults(cls, profile: Profile, chosen: Values) -> Values:
        """Return the defaults that a choice, such as an SDK, brings for any setting of a setup.

        One that the setup does not offer is left out.
        """
        return {}

    def check_setup(self, setup: Setup, job: Job) -> list[Finding]:
        """Say what this setup needs on this computer and this port. The board need not be open.

        Nothing is downloaded, built, flashed or changed. `prepare` refuses the same problems.
        """
        return []

    @abstractmethod
    def open(self, job: Job) -> None:
        """Connect, changing nothing on the board."""

    @abstractmethod
    def prepare(self, setup: Setup, job: Job) -> BoardState:
        """Flash unless the right image runs already, then set the clock and the board's options.

        Called before every take, so it must be quick when little has changed. An option that is
        missing from the setup takes its default.
        """

    @abstractmethod
    def close(self) -> None:
        """Release the board and undo what `prepare` should not leave. Harmless when not open."""

    @classmethod
    def brings_meter(cls) -> bool:
        """Whether a meter may come with the board, so that the board must be open first."""
        return cls.meter_settings is not Board.meter_settings

    @classmethod
    def meter_defaults(cls, profile: Profile) -> Values:
        """Return those of `meter_settings` that are known beforehand, for a form to show."""
        return {}

    def meter_settings(self) -> Values:
        """Return the settings (the "port") of a meter that comes with the board, once open."""
        return {}

    @classmethod
    def reports_phases(cls) -> bool:
        """Whether it may have either log, so that it is opened to record the meter alone."""
        return cls.phase_log is not Board.phase_log or cls.serial_log is not Board.serial_log

    def phase_log(self) -> PhaseLog | None:
        """Return the open board's log, if its own firmware reports transactions there."""
        return None

    def serial_log(self) -> SerialLog | None:
        """Return what the open board's own firmware prints, if that is read."""
        return None

    def keep_gap(self, gap_s: float) -> bool:
        """Return True if the prepared board will itself sleep this long before each transaction."""
        return False

    def flash(
        self, job: Job, images: Sequence[str] = (), backup: Path | None = None
    ) -> Path | None:
        """Write the bundled firmware, or the user's `images` (a build folder, or OFFSET:FILE).

        The board is open. Its flash is first saved to `backup`, if that is given. Returns the
        backup that was made, if any.
        """
        raise InputError(f"CipherWatt cannot flash {self.profile.title}.", "Use its vendor's tool.")

    def restore(self, job: Job, backup: Path | None = None) -> Restored:
        """Ask, and write `backup` or else the board's newest backup to the open board."""
        raise InputError(
            f"CipherWatt keeps no backups of {self.profile.title}.", "Check the board."
        )

    def security_state(self, job: Job) -> Values:
        """Read JTAG, download mode, secure boot and the like, as label and state."""
        return {}

    def diagnose(self, job: Job) -> list[Finding]:
        """Run the checks of `cipherwatt doctor` that only this board can. The board is open."""
        return []

    def self_test(self, job: Job) -> list[Finding]:
        """Run the slower checks of `cipherwatt doctor --full`. The board is prepared."""
        return []
