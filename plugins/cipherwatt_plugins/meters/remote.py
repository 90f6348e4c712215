"""A meter on another computer, which runs `cipherwatt serve-meter`.

Each message is a line of JSON. The token is never sent: the client answers a challenge with its
HMAC. Samples are not encrypted.
"""

import hmac
import json
import time
from dataclasses import replace
from typing import Any

from cipherwatt.plugin import (
    DeviceError,
    Edge,
    Job,
    MeterInfo,
    Reading,
    Samples,
    Setting,
    TransactionError,
    Values,
)
from cipherwatt_plugins.meters.common import BaseMeter
from cipherwatt_plugins.net import network
from cipherwatt_plugins.net.stream import SocketStream, socket_errors

DEFAULT_PORT = 7219
_SILENCE_S = 10.0
_LONGEST_BYTES = 16 << 20
_WRONG_PROTOCOL = "The remote meter uses another protocol, or another version of CipherWatt."


def proof(token: str, challenge: str) -> str:
    """Return the answer to a challenge."""
    return hmac.new(token.encode(), challenge.encode(), "sha256").hexdigest()


class Messages:
    """JSON objects over a stream. Raises `TransactionError` on disconnection or other data."""

    def __init__(self, stream: SocketStream) -> None:
        self.stream = stream
        self._unread = b""

    def send(self, **message: object) -> None:
        """Send one message."""
        self.stream.send(json.dumps(message).encode() + b"\n")

    def poll(self) -> dict[str, Any] | None:
        """Return the next message, after waiting briefly for it."""
        if b"\n" not in self._unread:
            data = self.stream.poll(0.05)
            if data == b"" or time.perf_counter() - self.stream.heard_s > _SILENCE_S:
                raise TransactionError("The connection to the remote meter has ended.")
            self._unread += data or b""
        line, found, rest = self._unread.partition(b"\n")
        if not found and len(line) < _LONGEST_BYTES:
            return None
        self._unread = rest
        try:
            return dict(json.loads(line))
        except (ValueError, TypeError, RecursionError) as error:
            raise TransactionError(_WRONG_PROTOCOL) from error

    def receive(self) -> dict[str, Any]:
        """Wait for the next message."""
        while (message := self.poll()) is None:
            pass
        return message


class RemoteMeter(BaseMeter):
    """Sensor, shunt and calibration are set where it is served."""

    title = "Remote meter"
    description = "A meter on a Raspberry Pi or another computer, over the network."

    @classmethod
    def settings(cls, chosen: Values) -> tuple[Setting, ...]:
        return (
            Setting("host", "Host", "", "HOST or HOST:PORT of `cipherwatt serve-meter`."),
            Setting("token", "Token", "", "The value of CIPHERWATT_TOKEN there.", secret=True),
        )

    def open(self, job: Job) -> MeterInfo:
        place, watch = network.split(str(self.values["host"]), DEFAULT_PORT), job.check
        cause = f"No meter answers at {place[0]}:{place[1]}"
        fix = "Start `cipherwatt serve-meter` there."
        with socket_errors(DeviceError, cause, fix, "meter-silent"):
            connected = network.dial(network.resolve(place, watch), 5.0, watch)
        self._messages = messages = Messages(SocketStream(connected, lambda: watch()))
        self._resources.callback(messages.stream.close)
        try:
            challenge = str(messages.receive()["challenge"])
            messages.send(proof=proof(str(self.values["token"]), challenge))
            info = MeterInfo(**_checked(messages.receive())["info"])
            return replace(info, digital_inputs=tuple(map(str, info.digital_inputs)))
        except (TransactionError, KeyError, TypeError) as error:
            raise _lost(error) from error
        finally:
            watch = Job().check  # The meter outlives this job.

    def _read(self) -> Reading:
        try:
            if (message := self._messages.poll()) is None:
                return Reading(Samples.of())
            samples = Samples.of(*_checked(message)["samples"])
            edges = tuple(
                Edge(float(time_s), bool(high), int(count))
                for (time_s, high), count in zip(message["edges"], message["lost"], strict=True)
            )
            return Reading(samples, edges, tuple(map(str, message["warnings"])))
        except (TransactionError, KeyError, TypeError, ValueError, OverflowError) as error:
            raise _lost(error) from error


def _checked(message: dict[str, Any]) -> dict[str, Any]:
    if "error" in message:
        fix, code = str(message.get("fix", "")), str(message.get("code", ""))
        raise DeviceError(f"The remote meter reports: {message['error']}", fix, code=code)
    return message


def _lost(error: Exception) -> DeviceError:
    cause = error.cause if isinstance(error, TransactionError) else _WRONG_PROTOCOL
    fix = "Check the remote computer and the network, then run again."
    return DeviceError(cause, fix, code="disconnected")
