"""A run: one setup repeated, with its samples and all that is known of how it was made."""

from dataclasses import dataclass, field
from typing import Literal

from cipherwatt.model.attachments import Attachments
from cipherwatt.model.digital import MOST_INPUTS
from cipherwatt.model.events import Mark, Range, Take, Transaction
from cipherwatt.model.integrity import warning_for
from cipherwatt.model.samples import Trace
from cipherwatt.model.settings import Values
from cipherwatt.model.setup import Security, Setup

Origin = Literal["measured", "simulated", "imported"]
Status = Literal["recording", "complete", "stopped", "failed", "interrupted"]
EVENT, CHANGE, QUANTUM, OF = "product_event", "product_change", "product_quantum", "product_of"
"""In the provenance of a run that follows up another: its role, and the other's `sweep`.

One with `OF` alone is the full handshake that a resumed or kept connection begins with.
"""


@dataclass(frozen=True)
class MeterInfo:
    """A meter as it was set up. The errors are worst-case bounds; None where unknown."""

    name: str
    simulated: bool = False
    rate_hz: float | None = None
    """The nominal rate. The rate achieved follows from the samples."""
    coverage: float = 1.0
    """The share of the time in which the sensor integrates. Pulses in the rest go unseen."""
    full_scale_a: float | None = None
    gain_error: float | None = None
    """As a fraction of the energy: sensor, shunt and supply reading together."""
    offset_error_a: float | None = None
    has_marker: bool = False
    """Whether it has an input for the marker pin. The wire may still be missing."""
    measuring_point: str = ""
    """Where the shunt sits: "5 V" or "3.3 V"."""
    settings: Values = field(default_factory=dict)
    """Its settings and calibration, without secrets."""
    step_a: float | None = None
    """The smallest current that it resolves."""
    digital_inputs: tuple[str, ...] = ()
    """The names of the inputs whose levels the samples hold, from bit 0 on. At most eight."""
    marker_input: str = ""
    """The one of them that is the marker."""


@dataclass(frozen=True)
class RunInfo:
    """Everything about a run but its timeline."""

    setup: Setup
    origin: Origin
    name: str = ""
    """Given by the user. Without one, a run is labelled by its setup."""
    notes: str = ""
    hidden: bool = False
    status: Status = "recording"
    error: str = ""
    error_code: str = ""
    started_utc: str = ""
    security: Security | None = None
    negotiated: Values = field(default_factory=dict)
    """`version`, `suite` and `group` as the handshake settled them."""
    conditions: Values = field(default_factory=dict)
    """Link, baud rate, power saving, measuring point. Runs that differ here are never pooled."""
    meter: MeterInfo | None = None
    provenance: Values = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    takes: tuple[Take, ...] = ()
    marks: tuple[Mark, ...] = ()
    integrity: tuple[str, ...] = ()
    """`Integrity` codes, for a run that is not as it was recorded."""
    ranges: tuple[Range, ...] = ()
    log_inputs: tuple[str, ...] = ()
    log_marker: str = ""
    """An imported log has no meter, and names its digital inputs and its marker here."""

    @property
    def digital_inputs(self) -> tuple[str, ...]:
        """The names of the inputs whose levels the samples hold, from bit 0 on."""
        return tuple(self.meter.digital_inputs if self.meter else self.log_inputs)[:MOST_INPUTS]

    @property
    def marker_input(self) -> str:
        """The digital input that is the marker, if one is."""
        return self.meter.marker_input if self.meter else self.log_marker

    @property
    def follows_up(self) -> str:
        """The `sweep` entry of the product's setup that this run adds to; empty for any other."""
        return str(self.provenance.get(OF, ""))

    @property
    def board_notes(self) -> list[str]:
        """What the board said of how it ran this setup."""
        return [str(text) for name, text in self.provenance.items() if name.endswith("_note")]

    @property
    def all_warnings(self) -> tuple[str, ...]:
        """The warnings to show: those from recording, and one for each `integrity` code."""
        return (*self.warnings, *map(warning_for, self.integrity))


@dataclass(frozen=True, eq=False)
class Run:
    """A run as it stood when it was read. Its trace keeps growing while it is recorded."""

    id: int
    info: RunInfo
    transactions: tuple[Transaction, ...]
    trace: Trace
    attachments: Attachments = field(default_factory=Attachments)
