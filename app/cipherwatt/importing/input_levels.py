"""Chooses the digital inputs that an imported run keeps, and packs their levels."""

import re

import numpy as np
from numpy.typing import NDArray

from cipherwatt.importing.contents import Block, Column, ReadPlan
from cipherwatt.model.digital import MOST_INPUTS, LevelPacker


class InputLevels:
    """The inputs of the run that begins with `first`."""

    def __init__(self, plan: ReadPlan, first: Block) -> None:
        roles = list(plan.inputs)
        if plan.instrument.is_own:  # It also has columns for the inputs of other runs.
            roles = [role for role in roles if first.columns[role].any()]
        kept = sorted(roles, key=lambda role: role != plan.marker_role)[:MOST_INPUTS]
        names = _names(plan.inputs)
        self.names = {role: names[role] for role in roles if role in kept}
        self.marker = self.names.get(plan.marker_role, "")
        self.warnings = []
        if left_out := [names[role] for role in roles if role not in kept]:
            self.warnings.append(
                f"A run keeps {MOST_INPUTS} digital inputs. Left out: {', '.join(left_out)}."
            )
        self._packer = LevelPacker()

    def levels(self, block: Block) -> NDArray[np.uint8] | None:
        """Return the next block's levels, if the run has inputs."""
        states = [block.columns[role].astype(np.uint8, copy=False) for role in self.names]
        return self._packer.pack(states, len(block.lines)) if states else None


def _names(inputs: dict[str, Column]) -> dict[str, str]:
    """A column without a name of its own is called by its number."""
    names = {
        role: re.sub(r"(?i)(^| ?\()(logic|binary)\)?$", "", column.name)
        for role, column in inputs.items()
    }
    every = list(names.values())
    return {
        role: name if name and every.count(name) == 1 else f"Column {inputs[role].number}"
        for role, name in names.items()
    }
