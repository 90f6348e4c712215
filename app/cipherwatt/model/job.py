"""The link between a long piece of work and whoever waits for it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from cipherwatt.model import guard
from cipherwatt.model.device_log import LogUse
from cipherwatt.model.errors import Stopped


@dataclass(frozen=True)
class _Redacting:
    """Wraps a callback, and removes secrets from the text that it is given."""

    callback: Callable[..., Any]

    def __call__(self, text: str, *more: object) -> Any:
        return self.callback(guard.shown(text), *more)


@dataclass(frozen=True)
class Job:
    """Carries progress out, and Stop and answers in. Safe to use from any thread.

    `progress` takes a short text and the fraction done, or None where that is unknown.
    `warn` takes a sentence that the user should still see after the work has ended.
    `confirm` asks a yes-or-no question before a step that overwrites or downloads something.
    `log_use` says what to do with a device's serial log. Only "store" lets it into a file.
    """

    progress: Callable[[str, float | None], None] = lambda text, fraction: None
    warn: Callable[[str], None] = lambda text: None
    confirm: Callable[[str], bool] = lambda question: False
    stopping: threading.Event = field(default_factory=threading.Event)
    log_use: Callable[[], LogUse] = lambda: "ignore"

    def __post_init__(self) -> None:
        for name in ("progress", "warn", "confirm"):
            if not isinstance(callback := getattr(self, name), _Redacting):
                object.__setattr__(self, name, _Redacting(callback))

    def stop(self) -> None:
        """Ask the work to end."""
        self.stopping.set()

    def check(self) -> None:
        """Raise `Stopped` after `stop`. Every wait calls this at least each 0.2 s."""
        if self.stopping.is_set():
            raise Stopped

    def sleep(self, duration_s: float) -> None:
        """Wait, but raise `Stopped` as soon as the work is to end."""
        if self.stopping.wait(duration_s):
            raise Stopped
