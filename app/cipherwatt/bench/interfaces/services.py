"""Services: what a board offers, and a workload needs. A plugin may define more of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol

from cipherwatt.bench.interfaces.outcome import Transactions
from cipherwatt.model.attachments import Detail
from cipherwatt.model.job import Job
from cipherwatt.model.settings import Values
from cipherwatt.model.setup import Setup

Inputs = Mapping[str, bytes | str | int]


class Service:
    """Something that a board can do for a workload. A board's own subclass does it."""

    title: ClassVar[str]
    """Completes the sentence "This board does not have…"."""

    def __init__(self, board: Any) -> None:
        self.board = board


class ByteStream(Protocol):
    """The host's end of a connection to the board, with TLS already taken off."""

    def send(self, data: bytes) -> None:
        """Send all of `data`."""

    def receive(self) -> bytes:
        """Wait for what comes next; empty once the board has closed."""


class TlsPeer(Service):
    """Firmware that makes a connection with the host, secured as a setup says."""

    title = "a TLS peer in its firmware"

    def transactions(
        self,
        role: Literal["https", "https-client", "mqtt", "dtls"],
        setup: Setup,
        converse: Callable[[Any], None],
        job: Job,
        extra: Inputs | None = None,
    ) -> Transactions:
        """Have the board play a role, while `converse` plays the host's on a `ByteStream`.

        The setup gives `suite`, `key` and options such as `group` and `payload_bytes`. `extra`
        holds more of the workload settings in `docs/contributing/firmware-settings.md`.
        """
        raise NotImplementedError


class Datagrams(Service):
    """The board's `TlsPeer` can also play the role "dtls"."""

    title = "DTLS"


class Primitives(Service):
    """Single operations, by the names and inputs in `docs/contributing/firmware.md`."""

    title = "primitives in its firmware"

    def transactions(
        self,
        name: str,
        inputs: Inputs,
        check: Callable[[bytes], bool],
        job: Job,
        *,
        loop_s: float = 0.05,
        forgeries: Sequence[Inputs] = (),
    ) -> Transactions:
        """Loop an operation for `loop_s` in each transaction, and `check` its output.

        Each of `forgeries` changes some inputs so that the board must refuse them.
        """
        raise NotImplementedError


class OwnFirmware(Service):
    """The device runs its owner's firmware, and the workload reaches it over the network."""

    title = "your own firmware, reachable over the network"


class Simulator(Service):
    """The controls of a simulated board that the app has started itself."""

    title = "a simulator"

    def connect_meter(self, name: str, values: Values) -> None:
        """Wire up a model of the chosen meter, before that is opened."""

    def fast_forward(self, enabled: bool) -> None:
        """Run ahead of the wall clock, as sweeps do, or keep pace with it again."""

    def details(self, job: Job) -> tuple[Detail, ...]:
        """Return what the simulator saw of the transaction that has just ended."""
        return ()

    def copy_board(self) -> Any:
        """Return an unopened `Board` with the same firmware, for a parallel sweep, or None."""


@dataclass(frozen=True)
class KitWiring:
    """The wires of a practice kit. The defaults are correct."""

    metered_share: float = 1.0
    """Of the board's current: 0 if none passes the meter, and -1 with the shunt reversed."""
    has_marker: bool = True
    has_i2c: bool = True
    has_board_data: bool = True
    """Whether the board's USB cable carries data."""


class PracticeKit(Service):
    """A simulated board, meter and bridge behind two ports. The board object need not be open."""

    title = "a practice kit"

    def start(self, job: Job) -> tuple[str, str]:
        """Start with no firmware on board or bridge. Return the board's and the meter's port."""
        raise NotImplementedError

    def wire(self, meter: str, values: Values, wiring: KitWiring) -> None:
        """Connect a model of this meter in this way."""
        raise NotImplementedError

    def close(self) -> None:
        """End the simulation."""
        raise NotImplementedError
