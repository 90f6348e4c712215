"""The virtual bench as a child process, which ends with its parent."""

import json
import subprocess
import sys
from contextlib import suppress

from cipherwatt.plugin import DeviceError, Job, Values, own_command
from cipherwatt_plugins.transport.waiting import stoppable

_NO_CONSOLE = 0x08000000 if sys.platform == "win32" else 0


class BenchProcess:
    """`ports` holds the addresses of "board" and "meter" once `wait_until_up` has returned."""

    def __init__(self, board: str, flashed: bool) -> None:
        command = [*own_command(), "virtual", "--board", board, "--json", "--attached"]
        self.ports: dict[str, str] = {}
        self._meter: tuple[str, Values] | None = None
        self._process = subprocess.Popen(
            [*command, "--flashed"] if flashed else command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            creationflags=_NO_CONSOLE,
            start_new_session=True,  # Ctrl+C is for the parent, which then saves the run.
        )

    def wait_until_up(self, job: Job) -> None:
        """Wait for the bench to name its ports."""
        assert self._process.stdout is not None
        answer = json.loads(stoppable(self._process.stdout.readline, job.check) or "{}")
        if "board" not in answer:
            cause = f"The virtual bench did not start. {answer.get('cause', '')}".strip()
            fix = answer.get("fix") or "Run `cipherwatt virtual` to see why."
            raise DeviceError(cause, fix, code=answer.get("code", ""))
        self.ports = answer

    def fast_forward(self, enabled: bool) -> None:
        """Let board time run ahead of the wall clock, or stop that."""
        self._send("fast_forward", enabled)

    def connect_meter(self, name: str, values: Values) -> None:
        """Have the bench simulate this meter, and wait until it does."""
        if (name, values) != self._meter:
            self._meter = name, dict(values)
            self.request("connect_meter", *self._meter)

    def request(self, *command: object) -> str:
        """Send one of the commands that `virtual --attached` takes, and wait for its answer."""
        assert self._process.stdout is not None
        self._send(*command)
        return self._process.stdout.readline()

    def _send(self, *command: object) -> None:
        with suppress(OSError):  # If the process has ended, its ports will report that.
            print(json.dumps(command), file=self._process.stdin, flush=True)

    def close(self) -> None:
        """End it. It holds nothing worth saving."""
        with suppress(OSError), self._process:  # Leaving closes the pipes, and waits.
            self._process.kill()
