"""What `doctor` or a transaction would flag is flagged in a recording that has neither."""

import numpy as np
import pytest

from cipherwatt.analysis.readings import current_text, judge_supply
from cipherwatt.analysis.results import analyse
from cipherwatt.cli.results_table import print_results
from cipherwatt.model.run import MeterInfo, Run, RunInfo
from cipherwatt.plugin import Flag, Samples, Setup
from support.reference import ArrayTrace

INA219 = MeterInfo(
    "INA219", full_scale_a=0.8, offset_error_a=1.25e-3, measuring_point="5 V", step_a=1e-4
)
TIME_S = np.arange(1000) / 1000
LATE = TIME_S > 0.9


def monitored(current_a, voltage_v=5.0, flags=0):
    trace = ArrayTrace(Samples.of(TIME_S, current_a, voltage_v, flags))
    info = RunInfo(Setup(), "measured", status="complete", meter=INA219)
    return analyse(Run(1, info, (), trace))


@pytest.mark.parametrize(
    ("recording", "words"),
    [
        ((0.8, 5.0, Flag.CLIPPED), "clipped at the end of the meter's range"),
        ((1e-5,), "is under 0.1 mA"),
        ((-1e-5,), "is under 0.1 mA"),
        ((-6e-4,), "zero error, ±1.25 mA"),
        ((-0.05,), "leads are swapped"),
        ((0.05, np.where(LATE, 2.3, 5.0)), "supply sags to 2.30 V"),
        ((0.05, 3.29), "reads 3.29 V, not 5 V"),
        ((np.where(LATE, np.nan, 0.05), 5.0, LATE * Flag.GAP), "has gaps"),
    ],
)
def test_each_fault_gets_its_one_warning(recording, words):
    (warning,) = monitored(*recording).warnings
    assert words in warning


def test_a_sound_recording_gets_none():
    assert monitored(0.05, np.where(LATE, 4.8, 5.1)).warnings == ()


def test_the_terminal_gives_bounds_where_the_meter_could_not_tell(capsys):
    print_results([monitored(0.0), monitored(0.8, 5.0, Flag.CLIPPED)])
    rows = capsys.readouterr().out.partition("\n[1] ")[0]
    assert "under 0.1 mA" in rows and "over 800 mA" in rows


@pytest.mark.parametrize(
    ("step_a", "text"), [(25e-6, "under 25 µA"), (2e-7, "under 0.2 µA"), (None, "0 A")]
)
def test_a_step_is_written_as_a_datasheet_would(step_a, text):
    assert current_text(0.0, MeterInfo("", step_a=step_a)) == text


@pytest.mark.parametrize(
    ("point", "read_v", "fix"),
    [
        ("5 V", 3.3, "measuring_point to 3.3 V"),
        ("3.3 V", 4.9, "measuring_point to 5 V"),
        ("3.3 V", 3.9, "measuring_point to other"),
        ("5 V", 0.02, "connect the grounds"),
        ("other", 3.9, ""),
    ],
)
def test_a_supply_that_contradicts_the_measuring_point_names_the_fix(point, read_v, fix):
    found = judge_supply(point, read_v, read_v)
    assert (found.level == "problem", fix in found.fix) == (bool(fix), True)
    assert bool(found.code) == bool(fix)
