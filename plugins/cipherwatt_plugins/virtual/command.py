"""Run the virtual bench alone, and print the addresses of its two serial ports."""

import argparse
import json
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from cipherwatt.plugin import Bench, Catalog, InputError, Job, KitWiring, Rig, Values
from cipherwatt_plugins.meters.common import Modelled

if TYPE_CHECKING:
    from cipherwatt_plugins.virtual.bench import VirtualBench


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    parser.add_argument("--board", default="virtual-esp32", metavar="NAME", help="a virtual board")
    parser.add_argument("--flashed", action="store_true", help="start with the bundled firmware")
    parser.add_argument("--meter", metavar="NAME", help="simulate only this meter")
    parser.add_argument(
        "--meter-set", action="append", default=[], metavar="NAME=VALUE", help="a meter setting"
    )
    parser.add_argument("--attached", action="store_true", help=argparse.SUPPRESS)


def run(args: argparse.Namespace, job: Job) -> None:
    """Serve until stopped."""
    from cipherwatt_plugins.virtual.bench import VirtualBench
    from cipherwatt_plugins.virtual.model import Model

    catalog = Catalog.load()
    profile = catalog.profile(args.board)
    if profile.plugin != "virtual":
        raise InputError(f"{profile.name} is not a virtual board.", "Try virtual-esp32.")
    model = Model.of(profile)
    flashed = model.firmware.bundle().images()[0].data if args.flashed else b""
    bench = VirtualBench(model, flashed)
    if args.meter or args.meter_set:
        settings = dict(pair.partition("=")[::2] for pair in args.meter_set)
        meter = Bench(catalog, Rig({}, args.meter or "", settings)).meter()
        if not isinstance(meter, Modelled):
            raise InputError(f"The meter {args.meter} cannot be simulated.", "Choose a sensor.")
        bench.connect_meter(meter)
    ports = {"board": bench.board_line.url, "meter": bench.meter_line.url}
    text = "Board: {board}\nMeter: {meter}\nBoth are simulated. Press Ctrl+C to stop."
    print(json.dumps(ports) if args.json else text.format(**ports), flush=True)
    wait = partial(_serve_parent, bench, catalog) if args.attached else job.stopping.wait

    def power_off_later() -> None:
        try:
            wait()
        finally:  # After a crash too, or the parent would wait for its answer forever.
            bench.post(bench.power_off)

    threading.Thread(target=power_off_later, daemon=True).start()
    bench.run()


def _serve_parent(bench: "VirtualBench", catalog: Catalog) -> None:
    """The pipe closes however the parent ends, so the bench cannot outlive it."""

    def connect_meter(name: str, values: Values) -> None:
        if isinstance(meter := catalog.meters[name](values), Modelled):
            bench.connect_meter(meter)

    requests: dict[str, Callable[..., None]] = {
        "connect_meter": connect_meter,
        "erase_bridge": bench.erase_bridge,
        "rewire": lambda wiring: bench.rewire(KitWiring(**wiring)),
    }
    for line in sys.stdin:
        command, *arguments = json.loads(line)
        if command == "fast_forward":
            bench.post(partial(setattr, bench.timeline, "fast_forward", *arguments))
        elif command == "profile":
            print(msgspec.json.encode(bench.profile()).decode(), flush=True)
        else:
            bench.post(partial(requests[command], *arguments))
            bench.post(partial(print, "done", flush=True))
