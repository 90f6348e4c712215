"""Transactions one at a time, and runs with a made-up profile by function."""

import contextlib
from dataclasses import replace

from cipherwatt.model.events import Counters, Transaction
from cipherwatt.model.functions import FunctionProfile
from support.benches import agreeing, catalog
from support.sessions import INFO

Module, Function, Stack = FunctionProfile.Module, FunctionProfile.Function, FunctionProfile.Stack
# main calls sign, which waits for the chip; and hash. It takes 1 s in all.
PROFILE = FunctionProfile(
    tick_s=0.001,
    voltage_v=3.3,
    modules=(Module("App", 0.1, 10), Module("SHA", 0.1, 0), Module("Chip", 0.05, 0)),
    functions=(
        Function("main", 0, 1, 90, 910, 0.0725),
        Function("sign", 0, 2, 100, 500, 0.05),
        Function("<b>hash", 1, 40, 300, 0),
        Function("[Chip]", 2, 0, 500, 0),
    ),
    stacks=(Stack(0, 0, 90, 10), Stack(1, 1, 100, 0), Stack(2, 3, 500, 0), Stack(1, 2, 300, 0)),
)
# The hash is gone, and signing takes 50 ms more.
OTHER = replace(
    PROFILE,
    functions=(PROFILE.functions[0], Function("sign", 0, 2, 150, 500), PROFILE.functions[3]),
    stacks=(),
)


def add_run(writer, *profiles, times_s=(1.0, 1.0), operations=1, origin="simulated"):
    run_id = writer.begin_run(replace(INFO, origin=origin))
    for index, time_s in enumerate(times_s):
        counters = Counters(operations, time_s)
        writer.add_transactions(run_id, Transaction(9 * index, 9 * index + 5, counters=counters))
    if profiles:
        writer.attach(run_id, FunctionProfile.list_name, profiles)
    writer.update_run(run_id, status="complete")
    return run_id


@contextlib.contextmanager
def running_transactions(bench, settings):
    """Prepare the board, and yield its transactions."""
    job, setup = agreeing(), catalog().resolve(settings)
    board = bench.board(setup.board, job)
    board.prepare(setup, job)
    transactions = catalog().workloads[setup.workload].transactions(board, setup, job)
    with contextlib.closing(transactions):
        next(transactions)
        yield transactions
