"""Every operator against both oracles: one seeded case each, and many in the sweep."""

import re
import zlib

import pytest
from hypothesis import HealthCheck, Phase, find, given, seed, settings
from hypothesis import strategies as st

from edgeconv.parity import compare
from tests.parity import cases, table

EVERY_CASE = pytest.mark.parametrize(("name", "form"), sorted(cases.CASES))
SWEEP_EXAMPLES = 5
SETTINGS = settings(
    max_examples=SWEEP_EXAMPLES,
    database=None,
    deadline=None,
    phases=[Phase.generate, Phase.shrink],
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
)


@EVERY_CASE
def test_a_seeded_case_gives_the_documented_verdicts(name, form):
    verdicts, details = table.outcome(name, form)
    assert "MISMATCH" not in verdicts and "yes" in verdicts, details
    assert verdicts == table.documented().get((name, form)), details


def test_every_operator_has_a_case_and_the_page_is_fresh():
    listed = (table.PAGE.parent / "operators.md").read_text()
    assert set(re.findall(r"^\| `(\w+)`", listed, re.MULTILINE)) == {n for n, _ in cases.CASES}
    assert table.documented().keys() == cases.CASES.keys()
    generated = table.PAGE.read_text().partition(table.MARK)[2]
    assert generated == table.lists() + table.operator_table(table.documented())


@pytest.mark.sweep
@EVERY_CASE
def test_sweep(name, form):
    @seed(zlib.crc32(f"{name} {form}".encode()))
    @SETTINGS
    @given(st.data())
    def check(data):
        content, feeds, description = cases.build(name, form, cases.ShrinkingPicker(data.draw))
        report = compare(content, feeds)
        assert report.passed, f"{report}\n{description}"

    check()


def test_a_failing_case_shrinks():
    @st.composite
    def packs(draw):
        return cases.CASES["PACK", "int8"](cases.ShrinkingPicker(draw), "PACK", "int8").producer

    def fails(pack):
        return pack.options["axis"] < 0 and len(pack.inputs) > 1

    smallest = find(packs(), fails, settings=settings(SETTINGS, max_examples=200, derandomize=True))
    assert [x.shape for x in smallest.inputs] == [(), ()] and smallest.options["axis"] == -1
