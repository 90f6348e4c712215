"""A report on more runs than a chart has room for."""

from cipherwatt.analysis.results import analyse
from cipherwatt.model.job import Job
from cipherwatt.report import comparison_charts, page
from support.synthetic import make_run

KINDS = ("boxes", "overlay")


def test_charts_with_a_row_for_each_run_show_some_and_say_so(monkeypatch):
    drawn = {}
    monkeypatch.setattr(
        comparison_charts, "picture", lambda kind, some, *_: drawn.update({kind: some}) or b""
    )
    results = [analyse(make_run(0.01 * n, count=1, jitter=0, run_id=n)) for n in range(61, 0, -1)]
    titles = [title for title, _ in page._charts(results, "energy_j", KINDS, Job())]
    ids = [result.run.id for result in drawn["boxes"]]
    assert (len(ids), ids[0], ids[-1], len(drawn["overlay"])) == (20, 1, 61, 61)
    assert "Box plots: 20 of 61 runs, from the lowest to the highest" in titles
    page._charts(results[:60], "energy_j", KINDS, Job())
    assert len(drawn["boxes"]) == 60
