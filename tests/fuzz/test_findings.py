"""The fuzzer's checks hold for its seeds, and inputs that once broke a parser give the right value.

Those that took minutes are here at a size that would run into the test's timeout.
"""

import pytest

from flywheel import ledger
from flywheel.protocol import brief, todo
from tests.fuzz.targets import TARGETS

LONG = 1 << 20


@pytest.mark.parametrize("name", TARGETS)
def test_the_checks_hold_for_the_seeds(name):
    seeds = TARGETS[name].seeds()
    assert seeds
    for seed in seeds[:10]:
        TARGETS[name].check(seed)


@pytest.mark.parametrize(
    "field",
    [
        f'"rc":{2**80}',
        f'"increment":{2**64}',
        f'"tokens":{{"input":{2**64}}}',
        '"cost":1e308',
    ],
)
def test_a_number_too_large_to_add_up_is_refused(project, field):
    batch = project.scratch / "batch"
    batch.write_text(f'{{"kind":"note","note":"n",{field}}}\n')
    assert field.split('"')[1] in project.refused("", "log", "--json", batch, code=1)


def test_an_event_that_could_not_be_read_back_is_not_written():
    with pytest.raises(ledger.InvalidEvent, match="rc must be"):
        ledger.validate(ledger.Event(kind="note", note="n", rc=2**60))


def test_a_long_word_is_no_misspelt_key():
    assert brief.parse_header(b"owns: a\n" + b"gate" * LONG + b": x\n").owns == ("a",)


def test_a_long_run_of_marks_in_a_title():
    assert todo.id_for("a" + "!" * LONG + "b").startswith("a-b-")


def test_a_long_margin_in_a_list():
    assert todo.parse("- [ ] A\n\nb\n\n" + " " * LONG + "c\n").unread == []


def test_an_unclosed_link_label_in_a_list():
    items = todo.parse("[a\n" + "b\n" * 40_000 + "- [ ] A\n").items
    assert [item.title for item in items] == ["A"]
