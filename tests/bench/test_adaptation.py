"""A plan on another board than it was written for."""

import pytest

from cipherwatt.bench.plans.plan import Plan, bundled_plans, load_plan
from cipherwatt.plugin import InputError
from support.benches import catalog, cli_json


@pytest.mark.slow
@pytest.mark.parametrize("board", ["esp32", "esp32c3"])
@pytest.mark.parametrize("name", [name for name in bundled_plans() if name != "minimal-builds"])
def test_every_bundled_plan_moves_to_a_real_board(name, board):
    plan = load_plan(name).with_settings({"board": board})
    found = plan.expand(catalog())
    assert {setup.board for setup in found.setups} == {board}
    assert Plan.from_stored(plan.stored()).expand(catalog()) == found


def test_the_plan_of_builds_says_that_it_needs_a_virtual_board():
    with pytest.raises(InputError, match="only on a virtual board"):
        load_plan("minimal-builds").with_settings({"board": "esp32"}).expand(catalog())


def test_what_is_dropped_or_changed_is_said():
    listed = cli_json("sweep", "clock-frequency", "--board", "esp32c3", "--list")
    assert {setup["clock_mhz"] for setup in listed["setups"]} == {80, 160}
    assert "This board has no clock_mhz 240, so those setups are dropped." in listed["changes"]
    listed = cli_json("sweep", "secure-hardware", "--board", "esp32c3", "--list")
    assert "This board has no clock_mhz 240, so 160 is used instead." in listed["changes"]


@pytest.mark.parametrize(
    ("written", "fixed", "message"),
    [
        ({"kye": ["rsa2048"]}, {}, "has a setting 'kye'"),
        ({"clock_mhz": [80, 241]}, {}, "clock_mhz cannot be 241"),
        ({}, {"clock_mhz": 240}, "clock_mhz cannot be 240"),
    ],
)
def test_a_mistake_or_the_users_own_choice_never_adapts(written, fixed, message):
    plan = Plan({"board": ["virtual-esp32"], **written})
    with pytest.raises(InputError, match=message):
        plan.with_settings({"board": "esp32c3", **fixed}).expand(catalog())
