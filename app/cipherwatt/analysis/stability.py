"""How many transactions a run needs before its mean is stable."""

import math

import numpy as np

from cipherwatt.analysis.cautions import STABLE_MARGIN, has_random_delays
from cipherwatt.analysis.results import RunResult, analyse
from cipherwatt.analysis.statistics import MIN_COUNT, mean_margin
from cipherwatt.model.run import Run
from cipherwatt.model.settings import Trait
from cipherwatt.model.setup import Setup

MAX_TRANSACTIONS = 1000
_MIN_LOSSES = 5
"""A run without a loss so far looks stable, so it continues until this many are expected."""
_MIN_PACKETS = 2
AGREEMENT = 0.005
"""Simulated transactions of one setup usually differ by less, through their random numbers."""
_LONG_S = 3.0
"""Random numbers change a simulated transaction of this length too little to repeat it."""
_RANDOM_WORK = ("ml-dsa", "rsa-keygen")
"""These retry until their random numbers fit, so two transactions agree only by chance."""


def repeats_when_simulated(setup: Setup) -> bool:
    """Whether a simulation gives nearly the same figures for each transaction of a setup."""
    if any(setup.options.get(name) for name in setup.having(Trait.RANDOM_DELAY)):
        return False
    # A client only verifies with the server's key, which takes no random number.
    own_key = setup.key if "server" not in setup.options else None
    work = (own_key, setup.options.get("client_key"), setup.options.get("primitive"))
    return not any(str(name).startswith(_RANDOM_WORK) for name in work)


def needs_no_repeats(result: RunResult) -> bool:
    """Whether a few transactions of a run are enough for a verdict."""
    info = result.run.info
    return info.origin == "simulated" and repeats_when_simulated(info.setup)


def simulated_margin(result: RunResult, metric: str) -> float:
    """Return how far more transactions could move a figure of a run that needs no repeats."""
    return max(mean_margin(result.values(metric)), AGREEMENT / 2)


def is_settled(run: Run) -> bool:
    """Whether a run that needs no repeats can stop: its mean time and energy are stable."""
    result = analyse(run)
    if not result.ok or result.failed:
        return False
    compared = result.counted
    if result.ok == 1:
        if compared[0].figures["time_s"] >= _LONG_S:
            return True
        # A warm-up that found nothing to cache is as good as a second transaction.
        compared = [own for own in result.transactions if own.transaction.ok][-2:]
    if len(compared) < 2:
        return False
    names = [name for name in ("time_s", "energy_j") if name in result.stats]
    figures = np.array([[own.figures.get(name, np.nan) for name in names] for own in compared])
    # For two transactions, twice the standard error is their difference.
    errors = 2 * figures.std(axis=0, ddof=1) / math.sqrt(len(compared))
    return bool(np.all(errors <= AGREEMENT * np.abs(figures.mean(axis=0))))


def more_needed(run: Run, most: int = MAX_TRANSACTIONS) -> int:
    """Return how many transactions to add before asking again, up to `most` in all.

    It is 0 if the mean is stable, or nothing delays the run at random.
    """
    is_on_the_air = run.info.origin == "measured" and run.info.conditions.get("link") == "wifi"
    if not (has_random_delays(run.info) or is_on_the_air):
        return 0
    result = analyse(run)
    room = most - result.ok - result.failed
    if not result.ok or room <= 0:
        return 0
    if (missing := _least_count(result) - result.ok) > 0:
        return min(missing, room)
    if result.margin is None or result.margin <= STABLE_MARGIN:
        return 0
    return min(max(MIN_COUNT, result.ok // 4), room)


def _least_count(result: RunResult) -> int:
    if not has_random_delays(result.run.info):
        return 0
    setup = result.run.info.setup
    if not (loss := sum(float(setup.options[name]) for name in setup.having(Trait.PACKET_LOSS))):
        return MIN_COUNT
    counted = sum(result.median(name) or 0 for name in ("packets_sent", "packets_received"))
    packets = max(counted or 2 * (result.median("round_trips") or 0), _MIN_PACKETS)
    return max(MIN_COUNT, math.ceil(_MIN_LOSSES / (loss * packets)))
