"""The constants of a virtual board's radio, from its profile's [radio_model] table."""

from dataclasses import dataclass, fields
from typing import Any

from cipherwatt.plugin import InputError, Profile, Setting, Setup, Values, parse_table
from cipherwatt_plugins.firmware.network_offer import BEACON_S, RadioOffer
from cipherwatt_plugins.virtual.accuracy import radio_errors, range_facts

_CHIP = ("rx_ma", "tx_ma", "tx_dbm", "ofdm_dbm")
ASSOCIATION_STEPS = 4
"""Authentication, association, and the two exchanges of WPA2's key handshake."""
RATED_MHZ = 160
"""The clock at which a datasheet's radio currents are taken to hold, and at which a chip boots."""


def _adjusted(measured_ms: float, change_ms: float, least_ms: float) -> float:
    """A board with a fast console or a small image has less to save than the model assumes."""
    return max(measured_ms + change_ms, min(measured_ms, least_ms))


@dataclass(frozen=True)
class RadioModel:
    """`docs/contributing/radio-model.md` gives the meaning and the source of each constant."""

    offer: RadioOffer
    rx_ma: float = 0.0
    tx_ma: float = 0.0
    tx_dbm: float = 0.0
    ofdm_dbm: float = 0.0
    boot_ms: float | None = None
    """This, `start_ms` and `scan_ms` are measured times, which replace the estimate of a step."""
    rom_ms: float = 25.0
    bootloader_log_ms: float = 55.0
    image_ms_per_kb: float = 0.2
    image_kb: float = 900.0
    loaded_kb: float = 100.0
    app_start_ms: float = 12.0
    app_log_ms: float = 120.0
    flash_ma: float = 6.0
    start_ms: float | None = None
    driver_ms: float = 40.0
    driver_log_ms: float = 65.0
    phy_ms: float = 45.0
    scan_ms: float | None = None
    channel: float = 6.0
    dwell_ms: float = 120.0
    full_scan_ms: float = 2410.0
    key_mcycles: float = 168.0
    fast_key_mcycles: float = 32.0
    reply_ms: float = 10.0
    association_ms: float = 40.0
    dhcp_ms: float = 70.0
    dns_ttl_s: float = 300.0
    beacon_ms: float = 1.5
    active_ms: float = 50.0
    data_mbps: float = 54.0

    @classmethod
    def of(cls, profile: Profile) -> "RadioModel | None":
        """Read and check a profile. None if it has no Wi-Fi."""
        if "wifi" not in profile.links:
            return None
        declared = [
            Setting(name, "", 0.0, minimum=0, maximum=1000 if name in _CHIP else 6e4)
            for name in (field.name for field in fields(cls) if field.name != "offer")
        ]
        parsed = parse_table(profile, "radio_model", declared)
        given: dict[str, Any] = {key: parsed[key] for key in profile.tables.get("radio_model", {})}
        if "reply_ms" in given:
            given.setdefault("association_ms", ASSOCIATION_STEPS * given["reply_ms"])
        model = cls(RadioOffer.of(profile), **given)
        for name in (*_CHIP, "data_mbps"):
            if not getattr(model, name):
                cause = f"{profile.path}: the link wifi needs {name} in [radio_model]."
                raise InputError(cause, "Copy that table from a bundled profile.")
        return model

    def boot_s(self, options: Values) -> float:
        """Return the time from the end of a deep sleep to the application's first line."""
        boot_ms = self.estimated_boot_ms(options)
        if (measured_ms := float(options["boot_ms"]) or self.boot_ms) is None:
            return boot_ms / 1000
        then_ms = self.estimated_boot_ms({**options, **self.offer.measured_with})
        least_ms = self.estimated_boot_ms(dict.fromkeys(options, False))
        return _adjusted(measured_ms, boot_ms - then_ms, least_ms) / 1000

    def estimated_boot_ms(self, options: Values) -> float:
        """Return the model's own time for the boot, whatever was measured."""
        # A boot loader that checks nothing reads only what it copies to RAM.
        read_kb = self.image_kb if options["check_image"] else self.loaded_kb
        boot_ms = self.rom_ms + read_kb * self.image_ms_per_kb + self.app_start_ms
        if options["bootloader_log"]:
            boot_ms += self.bootloader_log_ms
        if options["app_log"]:
            boot_ms += self.app_log_ms
        return boot_ms

    def starting_ms(self, logs: bool) -> tuple[float, float]:
        """Return the two times before the scan: with the radio still off, and with it on."""
        log_ms = self.driver_log_ms if logs else 0.0
        if self.start_ms is None:
            return self.driver_ms + log_ms, self.phy_ms
        then_ms = self.driver_log_ms if self.offer.measured_with.get("driver_log") else 0.0
        total_ms = _adjusted(self.start_ms, log_ms - then_ms, self.driver_ms + self.phy_ms)
        off_ms = min(self.driver_ms + log_ms, max(total_ms - self.phy_ms, 0.0))
        return off_ms, total_ms - off_ms

    def sending_a(self, dbm: float) -> float:
        """Return the whole chip's current. The amplifier's share goes with its output voltage."""
        amplitude: float = 10 ** ((min(dbm, self.tx_dbm) - self.tx_dbm) / 20)
        return (self.rx_ma + (self.tx_ma - self.rx_ma) * amplitude) / 1000

    def resting_a(self, options: Values, idle_a: float, rated_idle_a: float) -> float:
        """Return the mean current between transactions of a board that stays on the network.

        The core draws `idle_a` at the setup's clock, and `rated_idle_a` at `RATED_MHZ`.
        """
        listening_a, sleep = self.rx_ma / 1000 - rated_idle_a + idle_a, options.get("sleep", "none")
        if sleep == "none" and not options.get("wifi_power_save"):
            return listening_a
        share = min(self.beacon_ms / 1000 / (BEACON_S * int(options.get("wifi_dtim", 1))), 1.0)
        if sleep != "light":
            return idle_a + share * (listening_a - idle_a)
        floor_a = float(options.get("sleep_current_ua", 0)) / 1e6 or self.offer.floors_a["light"]
        return floor_a + share * listening_a

    def provenance(self, setup: Setup) -> Values:
        """Return the errors of a run over Wi-Fi, and the peak that a meter's slow samples hide."""
        errors, sleep = radio_errors(), setup.options.get("sleep")
        case = "wake cycle" if self.offer.leaves_network(sleep) else "connection"
        asleep = range_facts("radio_sleep", errors["light sleep"]["range"])
        connection = range_facts("radio_connection", errors["connection"]["range"])
        return {
            "radio_case": case,
            "radio_error": errors[case]["time"],
            "radio_ratio_error": errors[case]["ratio"],
            **range_facts("radio_time", errors[case]["range"]),
            **(connection if case == "wake cycle" else {}),
            **(asleep if sleep == "light" else {}),
            "peak_current_a": self.sending_a(float(setup.options.get("wifi_tx_dbm", self.tx_dbm))),
        }
