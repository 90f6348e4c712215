"""Share this computer's meter with another computer, which uses it as the meter 'remote'."""

import argparse
import hmac
import ipaddress
import json
import os
import secrets
import time
from contextlib import closing, suppress
from dataclasses import asdict

from cipherwatt.plugin import (
    Bench,
    Catalog,
    CipherWattError,
    InputError,
    Job,
    Meter,
    Stopped,
    TransactionError,
    add_rig_arguments,
    guard,
    rig_from,
)
from cipherwatt_plugins.meters.remote import DEFAULT_PORT, Messages, proof
from cipherwatt_plugins.net import network
from cipherwatt_plugins.net.stream import SocketStream, reason

_TOKEN = "CIPHERWATT_TOKEN"
_SHORTEST_TOKEN = 16
_STUCK_S = 10.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    add_rig_arguments(parser)
    parser.add_argument(
        "--listen",
        default=f"127.0.0.1:{DEFAULT_PORT}",
        metavar="ADDRESS:PORT",
        help=f"an address other than loopback needs a token in {_TOKEN} (default: %(default)s)",
    )


def run(args: argparse.Namespace, job: Job) -> None:
    """Serve one client at a time, until stopped."""
    bench, token = Bench(Catalog.load(), rig_from(args)), os.environ.get(_TOKEN, "")
    if (meter := bench.meter()) is None:
        raise InputError("There is no meter to serve.", "Specify --meter and its settings.")
    with closing(_listen(args.listen, token, job)) as listener, suppress(Stopped):
        address = "{}:{}".format(*listener.address)
        print(json.dumps({"host": address}) if args.json else f"Serving at {address}", flush=True)
        while True:
            _serve(listener, meter, token, job)


def _listen(text: str, token: str, job: Job) -> network.Listener:
    try:
        address = network.resolve(network.split(text, DEFAULT_PORT), job.check)
        if not ipaddress.ip_address(address[0]).is_loopback and len(token) < _SHORTEST_TOKEN:
            fix = f"Set {_TOKEN} to {_SHORTEST_TOKEN} or more random letters."
            raise InputError("Serving to other computers needs a token.", fix)
        return network.Listener(address)
    except OSError as error:
        cause = f"Cannot listen at {text}: {reason(error)}."
        raise InputError(cause, "Choose another address or port.") from error


def _serve(listener: network.Listener, meter: Meter, token: str, job: Job) -> None:
    def watch() -> None:
        job.check()
        if time.monotonic() - sent_s > _STUCK_S:
            raise TransactionError("The client has stopped reading.")

    messages = Messages(SocketStream(listener.accept(job.check), watch))
    challenge, sent_s = secrets.token_hex(), time.monotonic()
    with closing(messages.stream), closing(meter), suppress(TransactionError):
        try:
            messages.send(challenge=challenge)
            answer = str(messages.receive().get("proof")).encode(errors="replace")
            if not hmac.compare_digest(answer, proof(token, challenge).encode()):
                fix = f"Enter the value of {_TOKEN} on the meter's computer."
                raise InputError("The token is wrong.", fix, code="wrong-token")
            messages.send(info=asdict(meter.open(job)))
            while True:
                job.check()
                reading, sent_s = meter.read(), time.monotonic()
                has_digital = reading.samples.digital is not None
                columns = [column.tolist() for column in reading.samples.columns(has_digital)]
                edges = [(edge.time_s, edge.high) for edge in reading.edges]
                lost = [edge.lost for edge in reading.edges]
                messages.send(samples=columns, edges=edges, lost=lost, warnings=reading.warnings)
        except (Stopped, TransactionError):
            raise
        except CipherWattError as error:
            job.progress(str(error), None)
            cause, fix = guard.shown(error.cause), guard.shown(error.fix)
            messages.send(error=cause, fix=fix, code=error.code)
