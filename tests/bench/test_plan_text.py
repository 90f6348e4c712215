"""A plan that is written as TOML reads back equal."""

from dataclasses import replace

import pytest

from cipherwatt.bench.plans.plan import Plan, bundled_plans, load_plan
from cipherwatt.bench.plans.plan_text import plan_text
from support.leaks import MARK


def read_back(plan, folder):
    (path := folder / "plan.toml").write_text(plan_text(plan), "utf-8")
    return replace(load_plan(path), name=plan.name, path=plan.path)


@pytest.mark.parametrize("name", bundled_plans())
def test_every_bundled_plan_reads_back_equal(name, tmp_path):
    plan = load_plan(name)
    assert read_back(plan, tmp_path) == plan


def test_a_users_text_stays_text_and_a_seed_of_zero_stays(tmp_path):
    plan = replace(load_plan("field-sensor"), title='"é"\\\n[targets]\x7f 🔋', seed=0, count=10)
    assert read_back(plan, tmp_path) == plan


def test_the_token_of_a_url_is_not_written():
    text = plan_text(Plan({"url": [f"http://localhost/?token={MARK}"]}))
    assert "http://localhost/?token=" in text and MARK not in text
