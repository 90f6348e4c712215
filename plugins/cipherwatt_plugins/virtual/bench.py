"""The virtual bench: a board and a meter bridge, each behind a serial line, on one clock."""

import math
import select
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from cipherwatt.plugin import FunctionProfile, KitWiring
from cipherwatt_plugins.meters.common import Instrument, Modelled
from cipherwatt_plugins.meters.i2c.models.bridge import BridgeModel
from cipherwatt_plugins.virtual.avr_loader import AvrLoader
from cipherwatt_plugins.virtual.chips.atecc608 import Atecc608
from cipherwatt_plugins.virtual.cpu import Fault
from cipherwatt_plugins.virtual.flash import Flash
from cipherwatt_plugins.virtual.line import Line
from cipherwatt_plugins.virtual.machine import BUTTON, POWER_ON, Machine, Reset
from cipherwatt_plugins.virtual.metering import Supply, standard_bridge
from cipherwatt_plugins.virtual.model import Model
from cipherwatt_plugins.virtual.profiling.profiler import Profiler
from cipherwatt_plugins.virtual.profiling.summary import summarise
from cipherwatt_plugins.virtual.rom_loader import SYNC_FRAME, RomLoader
from cipherwatt_plugins.virtual.timeline import Timeline
from cipherwatt_plugins.virtual.uart import Uart

_FLASH_BYTES = 4 << 20
_RESTART_S = 0.05


class _Reset(Exception):
    """The board starts again."""

    def __init__(self, why: Reset = BUTTON) -> None:
        self.why = why


class _PowerOff(Exception):
    """The bench ends."""


class VirtualBench:
    """One thread calls `run`. Any other acts on the bench through `post`."""

    def __init__(self, model: Model, flashed: bytes = b"") -> None:
        self.model = model
        self.flash = Flash(_FLASH_BYTES, flashed)
        self.board_line, self.meter_line = Line(), Line()
        self.bridge: Instrument = standard_bridge()
        self._supply = Supply(model.supply_v, model.supply_ohm)
        self._switched_off = False
        self.element = Atecc608() if model.firmware.secure_element else None
        self.marker_wired = True
        self._metered_share = 1.0
        self._bridge_loader: AvrLoader | None = None
        self.timeline = Timeline(self, self._serve)
        self._posted: deque[Callable[[], object]] = deque()
        self._loading = False
        self._heard = b""
        self.profiler: Profiler | None = None

    def profile(self) -> FunctionProfile | None:
        """Return the profile of the last transaction. Any thread may call this."""
        recording = self.profiler.last if self.profiler else None
        return summarise(recording, self._supply) if recording else None

    def post(self, action: Callable[[], object]) -> None:
        """Have `action` done on the bench's thread, within 10 ms, or 30 ms in fast-forward."""
        self._posted.append(action)

    def connect_meter(self, meter: Modelled) -> None:
        """Put a model of this meter on its line, at its measuring point. To be posted."""
        self.bridge = meter.stand_in()
        own = Supply(self.model.supply_v, self.model.supply_ohm)
        self._supply = own.at(meter.values.get("measuring_point"))

    def erase_bridge(self) -> None:
        """Leave a sensor's bridge silent until it has been flashed. To be posted."""
        self._bridge_loader = AvrLoader()

    def rewire(self, wiring: KitWiring) -> None:
        """Connect or disconnect wires. To be posted, after `connect_meter`."""
        self._metered_share, self.marker_wired = wiring.metered_share, wiring.has_marker
        self.board_line.plugged = wiring.has_board_data
        if isinstance(self.bridge, BridgeModel):
            self.bridge.is_wired = wiring.has_i2c

    def reset(self) -> None:
        """Press the board's reset button. To be posted."""
        raise _Reset

    def power_off(self) -> None:
        """Make `run` return. To be posted."""
        raise _PowerOff

    def run(self) -> None:
        """Serve both lines until `power_off`."""
        why = POWER_ON
        with suppress(_PowerOff):
            while True:
                try:
                    why = self._boot(why)
                except _Reset as reset:
                    why = reset.why
        self.board_line.close()
        self.meter_line.close()

    def draw(self, until_s: float, current_a: float) -> None:
        """Load the supply, which sags a little."""
        voltage_v = self._supply.open_v - self._supply.ohm * current_a
        self.bridge.feed(until_s, current_a * self._metered_share, voltage_v)

    def mark(self, time_s: float, high: bool) -> None:
        """Drive the marker wire."""
        if self.marker_wired:
            self.bridge.marker(time_s, high)

    def _boot(self, why: Reset) -> Reset:
        """Run the board until its firmware crashes."""
        self.timeline.set_marker(False)
        self.timeline.load = None
        self.timeline.idle_a = self.model.currents_a[min(self.model.currents_a)][0]
        self._uart = Uart(self.timeline, self.board_line.send, self.model.host_delay_s)
        if self._loading:
            self._download()
        try:
            machine = Machine(self.model, self.flash, self.timeline, self._uart, self.element, why)
        except Fault as fault:
            # A ROM repeats its error message forever. This one does so whenever the host sends.
            while True:
                self.board_line.send(f"{fault}\r\n".encode() + b"\0")
                self._uart.inbox.clear()
                self.timeline.drift(lambda: bool(self._uart.inbox), math.inf)
        self.profiler = machine.profiler
        crash = machine.run()
        # Only CipherWatt's firmware asks why it has reset, and this may be the user's own.
        why_text = crash.text or b"cause %#x" % crash.code
        self.board_line.send(
            b"The firmware crashed at %#010x (%s).\r\n" % (crash.address, why_text)
        )
        self.timeline.set_marker(False)
        # The ports are served meanwhile, so that a board which crashes at once can be flashed.
        self.timeline.idle_until(self.timeline.now_s + _RESTART_S)
        return crash

    def _download(self) -> None:
        """Stay in the ROM loader until the host closes the line, which stands for a reset."""
        loader, inbox, line = RomLoader(self.flash), self._uart.inbox, self.board_line
        inbox += SYNC_FRAME
        closings = line.closings
        while not loader.finished and line.closings == closings:
            line.send(loader.feed(bytes(inbox)))
            inbox.clear()
            self.timeline.drift(lambda: bool(inbox) or line.closings != closings, math.inf)
        self._loading = False

    def _serve(self, wait_s: float) -> None:
        meter, board = self.meter_line, self.board_line
        meter.send(self.bridge.take_output())
        board.send()
        select.select([*board.sockets(), *meter.sockets()], [], [], min(wait_s, 0.01))
        while self._posted:
            self._posted.popleft()()
        self._serve_meter(meter.receive())
        if not meter.connected:
            self.bridge.disconnect()
        meter.send(self.bridge.take_output())
        was_off = self._switched_off
        self._switched_off = self.bridge.streaming and not self.bridge.powered
        if was_off and self.bridge.powered:
            raise _Reset(POWER_ON)
        data = board.receive()
        self._uart.inbox += data if self._loading else self._uart.host.sift(data)
        # A socket has no DTR and RTS, so esptool's SYNC stands for the reset that it gives.
        self._heard = self._heard[1 - len(SYNC_FRAME) :] + data
        if not self._loading and SYNC_FRAME in self._heard:
            self._loading = True
            raise _Reset

    def _serve_meter(self, data: bytes) -> None:
        loader = self._bridge_loader
        if loader is not None and isinstance(self.bridge, BridgeModel) and loader.takes(data):
            self.meter_line.send(loader.feed(data))
        else:
            self.bridge.receive(data)
