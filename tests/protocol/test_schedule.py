from flywheel.ledger import Header
from flywheel.protocol.schedule import Schedule


def start_all(schedule):
    started = []
    for task in schedule.startable():
        schedule.start(task)
        started.append(task)
    return started


def test_the_longest_chain_goes_first():
    schedule = Schedule({"lone": Header(), "a": Header(), "b": Header(needs=("a",))})
    assert start_all(schedule) == ["a", "lone"]
    schedule.end("a", delivered=True)
    assert start_all(schedule) == ["b"]


def test_units_that_clash_take_turns():
    headers = {
        "a": Header(owns=("src/",), exclusive=("db",)),
        "b": Header(owns=("src/x.py",)),
        "c": Header(exclusive=("db",)),
    }
    schedule = Schedule(headers)
    assert start_all(schedule) == ["a"]
    schedule.end("a", delivered=False)
    assert start_all(schedule) == ["b", "c"]


def test_a_failure_dooms_exactly_its_dependants():
    needs = {"a": (), "b": ("a",), "c": ("b", "d"), "d": ()}
    schedule = Schedule({task: Header(needs=own) for task, own in needs.items()})
    start_all(schedule)
    assert schedule.end("a", delivered=False) == [("b", "a"), ("c", "b")]
    schedule.end("d", delivered=True)
    assert not start_all(schedule)
    assert schedule.is_over
