"""The inspector's tab of functions."""

from support.profiles import OTHER, PROFILE, add_run


def opened(desk):
    writer = desk.window.document.writer()
    add_run(writer, PROFILE)
    add_run(writer, OTHER)
    add_run(writer, origin="measured")
    desk.settle()
    return desk.window.inspector.show_functions()


def shown(desk, tab, run_id):
    desk.window.document.show(run_id)
    tab.refresh()
    desk.settle()
    titles = [column.title for column in tab.table.content.columns]
    return titles, [[cell.text for cell in line] for line in tab.table.content.lines]


def test_it_sorts_filters_and_compares(desk):
    tab = opened(desk)
    titles, lines = shown(desk, tab, 1)
    assert (titles, lines[0]) == (
        ["Module", "Time", "Energy", "Share"],
        ["SHA", "300 ms", "30.0 mJ", "40.0 %"],
    )
    tab.table.sort_by(1)
    assert [line[0] for line in shown(desk, tab, 1)[1]] == ["Chip", "SHA", "App"]
    tab.by.setCurrentIndex(1)
    tab.filter.setText("app SIGN")
    titles, (line,) = shown(desk, tab, 2)
    assert (line[0], line[titles.index("Energy change")]) == ("sign", "+5.00 mJ")
    assert [run.id for run in tab.shown_runs] == [2]


def test_it_says_why_a_run_has_no_profile(desk):
    tab = opened(desk)
    shown(desk, tab, 3)
    assert (tab.table.isVisible(), tab.empty.isVisible()) == (False, True)
    assert "Only a virtual board can record one" in tab.empty.text()
