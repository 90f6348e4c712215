"""Where a simulated board spent the computing time of one transaction."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from cipherwatt.model.attachments import Detail


@dataclass(frozen=True, kw_only=True)
class FunctionProfile(Detail):
    """Times are in ticks, and cover all operations of a looped primitive.

    A name in square brackets is not code: it is an accelerator, a device or the cache.
    """

    class Module(NamedTuple):
        """A part of a library, or a piece of hardware."""

        name: str
        power_w: float
        rest_ticks: int
        """The sum over those of its functions that are too short to be listed."""

    class Function(NamedTuple):
        """`self_ticks` are in its own code, and `callee_ticks` in all that it calls."""

        name: str
        module: int
        calls: int
        self_ticks: int
        callee_ticks: int
        callee_power_w: float = 0.0
        """0 if it equals the power of its module."""

    class Stack(NamedTuple):
        """A function, called from the last stack before it that is less deep."""

        depth: int
        function: int
        self_ticks: int
        rest_ticks: int
        """The sum over those of its calls that are too short to be listed."""

    list_name = "functions"
    most_per_run = 1
    ALIKE: ClassVar[float] = 0.02
    """One transaction can stand for another if their computing times differ by less."""
    tick_s: float
    voltage_v: float
    radio_j: float = 0.0
    """What the radio used during the computing time. The modules' power is without it."""
    modules: tuple[Module, ...]
    functions: tuple[Function, ...]
    stacks: tuple[Stack, ...]

    @property
    def time_s(self) -> float:
        """The sum of all functions' own times."""
        listed = sum(function.self_ticks for function in self.functions)
        return (listed + sum(module.rest_ticks for module in self.modules)) * self.tick_s
