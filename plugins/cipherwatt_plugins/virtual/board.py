"""A virtual board, which the app flashes and drives as it does an ESP32."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from cipherwatt.plugin import (
    Board,
    BoardState,
    Capabilities,
    Detail,
    FunctionProfile,
    InputError,
    Job,
    Profile,
    Service,
    Setting,
    Setup,
    Simulator,
    Values,
)
from cipherwatt_plugins.boards.espressif.board import EspressifBoard
from cipherwatt_plugins.firmware.bundle import Bundle
from cipherwatt_plugins.firmware.sdk.own import build_capabilities, runs_build
from cipherwatt_plugins.meters.measuring_point import point_at
from cipherwatt_plugins.virtual import accuracy
from cipherwatt_plugins.virtual.builder import VirtualBuilder, board_sizes, own_image
from cipherwatt_plugins.virtual.calibration.service import VirtualCalibrator
from cipherwatt_plugins.virtual.metering import RAIL
from cipherwatt_plugins.virtual.model import Model
from cipherwatt_plugins.virtual.practice import VirtualKit
from cipherwatt_plugins.virtual.process import BenchProcess
from cipherwatt_plugins.virtual.radio_model import RATED_MHZ, RadioModel

_OWN_PORTS = ("socket://127.0.0.1:", "socket://localhost:")
_ASK = Setting(
    "ask_before_flashing", "Ask before flashing", False, "As for a real board, for practice.",
    advanced=True,
)  # fmt: skip


class _DifferentProfile(FunctionProfile):
    """It is unlike the one before, which may have been cold. So a run keeps it as its second."""

    most_per_run = 2


class _Controls(Simulator):
    """The simulator's controls. They do nothing on a bench that the user started."""

    board: "VirtualBoard"

    def connect_meter(self, name: str, values: Values) -> None:
        process = self.board.process
        if process is not None and values.get("port") == process.ports["meter"]:
            process.connect_meter(name, values)

    def fast_forward(self, enabled: bool) -> None:
        if self.board.process is not None:
            self.board.process.fast_forward(enabled)

    def details(self, job: Job) -> tuple[Detail, ...]:
        board = self.board
        answer = board.process.request("profile") if board.process else ""
        profile: FunctionProfile | None = msgspec.json.decode(
            answer or "null", type=FunctionProfile | None
        )
        if profile is None:
            return ()
        before_s, board.profiled_s = board.profiled_s, profile.time_s
        is_like_last = math.isclose(before_s, profile.time_s, rel_tol=profile.ALIKE)
        return (profile if is_like_last else _DifferentProfile(**vars(profile)),)

    def copy_board(self) -> Board | None:
        if self.board.process is None:
            return None
        copy = type(self.board)(self.board.profile, self.board.connection)
        copy.starts_flashed = True
        return copy


class VirtualBoard(EspressifBoard):
    """Starts a bench of its own, unless it is given the port of one that runs."""

    process: BenchProcess | None = None
    starts_flashed = False
    _own_image: Bundle | None = None
    profiled_s = 0.0
    """The computing time in the last profile by function."""

    @classmethod
    def services(cls, profile: Profile) -> tuple[type[Service], ...]:
        return (
            *super().services(profile),
            _Controls,
            VirtualKit,
            VirtualCalibrator,
            VirtualBuilder,
        )

    @classmethod
    def capabilities(cls, profile: Profile) -> Capabilities:
        RadioModel.of(profile)  # The bench is another process, and could only exit at a bad value.
        return Model.of(profile).firmware.capabilities()

    @classmethod
    def narrowed(cls, profile: Profile, chosen: Values) -> Capabilities:
        return build_capabilities(chosen) if runs_build(profile, chosen) else {}

    @classmethod
    def settings(cls, profile: Profile, chosen: Values) -> tuple[Setting, ...]:
        model = Model.of(profile)
        features = ("wifi-load",) if model.knows_wifi else ()
        return model.firmware.settings(chosen, *features)

    @classmethod
    def connection_settings(cls, profile: Profile) -> tuple[Setting, ...]:
        text = "Leave it empty to start a virtual bench, or enter one from `cipherwatt virtual`."
        return Setting("port", "Port", "", text, advanced=True), _ASK

    def open(self, job: Job) -> None:
        if not self.port:
            job.progress("Starting the virtual bench", None)
            self.process = BenchProcess(self.profile.name, self.starts_flashed)
            self.process.wait_until_up(job)
            self.port = self.process.ports["board"]
        elif not self.port.startswith(_OWN_PORTS):
            # It is flashed without a question, which a real board must never be.
            raise InputError(
                f"{self.port} is not the port of a virtual bench, and the board is "
                f"{self.profile.name}.",
                "Choose the real board, or leave the port empty.",
            )
        super().open(job)

    def bundle(self, job: Job) -> Bundle:
        return self._own_image or super().bundle(job)

    def prepare(self, setup: Setup, job: Job) -> BoardState:
        self._own_image, of_build = own_image(self.profile, setup, job) or (None, {})
        state = super().prepare(setup, job)
        model = Model.of(self.profile)
        estimate = accuracy.provenance(setup, model)
        if self.network.wifi and (radio := RadioModel.of(self.profile)):
            estimate = {**estimate, **radio.provenance(setup)}
            if not radio.offer.leaves_network(setup.options.get("sleep")):
                # A meter sees only a few beacons in a run, and their mean may be off by a tenth.
                clocks_mhz = state.clock_mhz or setup.clock_mhz or max(model.currents_a), RATED_MHZ
                idle_a, rated_a = (model.currents_near(mhz)[0] for mhz in clocks_mhz)
                resting_a = radio.resting_a(setup.options, idle_a, rated_a)
                estimate = {**estimate, "resting_current_a": resting_a}
        provenance = {**state.provenance, **of_build, **board_sizes(self.profile), **estimate}
        # A name may be built again, and runs of two configurations must not be pooled.
        digest = {"build_digest": of_build["build_digest"]} if of_build else {}
        return replace(state, provenance=provenance, conditions={**state.conditions, **digest})

    def install(self, job: Job) -> None:
        if not self.connection.get(_ASK.name):
            job = replace(job, confirm=lambda question: True)  # Nothing can be lost.
        super().install(job)

    @property
    def backs_up(self) -> bool:
        return False

    def flash(
        self, job: Job, images: Sequence[str] = (), backup: Path | None = None
    ) -> Path | None:
        if backup is not None:
            return super().flash(job, images, backup)
        chosen = self.images(job, images)
        self.ask_to_flash(job, "The board is simulated, so it needs no backup.")
        with self.chip(job, chosen) as chip:
            chip.write(chosen)
        return None

    @classmethod
    def meter_defaults(cls, profile: Profile) -> Values:
        return {"measuring_point": point_at(Model.of(profile).supply_v), "supply_v": RAIL.open_v}

    def meter_settings(self) -> Values:
        if self.process is None:
            return {}
        return {"port": self.process.ports["meter"], **self.meter_defaults(self.profile)}

    def close(self) -> None:
        super().close()
        process, self.process = self.process, None
        if process is not None:
            process.close()
            self.port = ""
