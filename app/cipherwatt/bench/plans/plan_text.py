"""A plan as the TOML that `load_plan` reads."""

from typing import Any

import msgspec

from cipherwatt.bench.plans.overrides import Axes
from cipherwatt.bench.plans.plan import PLAN_KEYS, Plan
from cipherwatt.model import guard


def plan_text(plan: Plan) -> str:
    """Write all that differs from the defaults, without any secret."""
    usual = Plan()
    names = (key.name for key in PLAN_KEYS)
    content = {n: getattr(plan, n) for n in names if getattr(plan, n) != getattr(usual, n)}
    tables = {
        "settings": _table(plan.settings),
        "setups": list(map(_table, plan.setups)),
        "override": [
            {"when": _table(rule.when), "set": dict(rule.settings)} for rule in plan.overrides
        ],
    }
    content |= {key: table for key, table in tables.items() if table} | plan.product.content()
    return msgspec.toml.encode(guard.stored(content)).decode()


def _table(axes: Axes) -> dict[str, Any]:
    return {name: values[0] if len(values) == 1 else list(values) for name, values in axes.items()}
