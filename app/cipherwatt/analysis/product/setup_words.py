"""A setup as an engineer would say it."""

from functools import lru_cache

from cipherwatt.analysis.battery.life import Life
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.setting_table import SettingTable
from cipherwatt.analysis.short_names import SWITCHES, chip_name, tls_version
from cipherwatt.model.units import duration

_PROTOCOLS = {"mqtt": "MQTT", "https-client": "HTTPS", "https": "An HTTPS server", "dtls": "Data"}
_SLEEPS = {"none": "no sleep", "modem": "modem sleep", "light": "light sleep", "deep": "deep sleep"}
_SAID = {
    "board", "clock_mhz", "sdk", "workload", "server", "payload_bytes", "period_s", "sleep",
    *SWITCHES,
}  # fmt: skip
_MOST_OTHERS = 4


@lru_cache(1)
def _settings(rivals: tuple[RunResult, ...]) -> tuple[SettingTable, list[str]]:
    """Return their table and what is swept. That is slow, and stays for another cell or target."""
    table = SettingTable.of(own.run for own in rivals)
    return table, table.swept()


def setup_sentence(life: Life, rivals: tuple[RunResult, ...]) -> str:
    """Describe a run, with whatever else sets it apart from those that it was chosen among."""
    result = life.device.result
    setup = result.run.info.setup
    if not (setup.board and setup.workload):
        return f"{life.device.label}."
    values, (table, swept) = setup.values(), _settings(rivals)

    def text(name: str, pattern: str) -> str:
        is_usual = values.get(name) in (None, "built-in")
        return "" if is_usual else pattern.format(table.text(name, values[name]))

    board = chip_name(setup.board) + text("clock_mhz", " at {}") + text("sdk", " with {}")
    link = _PROTOCOLS.get(setup.workload, setup.workload) + text("server", " to {}")
    link += f" over {version}" if (version := tls_version(result.run)) else ""
    how = [link, *(words for name, words in SWITCHES.items() if values.get(name))]
    how.append(f"{text('payload_bytes', '{} ')}every {duration(life.period_s)}")
    how += [f"{_SLEEPS[sleep]} between"] if (sleep := str(values.get("sleep"))) in _SLEEPS else []
    others = [name for name in swept if name in values and name not in _SAID]
    # The version says enough of the suite, unless another suite of that version was tried.
    if len({own.run.info.setup.suite for own in rivals if tls_version(own.run) == version}) < 2:
        others = [name for name in others if name != "suite"]
    how += [table.label(name, values[name]) for name in others[:_MOST_OTHERS]]
    lacks = result.run.info.provenance.get("sdk_lacks_note", "")
    return f"{board}. {', '.join(how)}. {lacks}".strip()
