import json
import random
from collections.abc import Callable, Iterator
from hashlib import sha256
from pathlib import Path

import msgspec
import pytest

from flywheel.ledger import Event
from flywheel.streams import Context, Ending, Transcript, replay

FIXTURES = Path(__file__).parents[2] / "fixtures" / "streams"
RECORDINGS = sorted(FIXTURES.glob("*/*.jsonl"))
every_recording = pytest.mark.parametrize(
    "recording", RECORDINGS, ids=lambda path: f"{path.parent.name}/{path.stem}"
)


def context(adapter: str) -> Context:
    return Context(
        task="t",
        attempt="r1",
        adapter=adapter,
        model="claude-sonnet-4-5",
        workdir="/tmp/demo/repo",
        gates=("python3 hello.py",),
        denied=("Bash(git commit:*)", "Bash(git push:*)"),
    )


def whole(data: bytes) -> Iterator[bytes]:
    yield data


def bytewise(data: bytes) -> Iterator[bytes]:
    return (data[i : i + 1] for i in range(len(data)))


def at_random(data: bytes) -> Iterator[bytes]:
    rng, start = random.Random(len(data)), 0
    while start < len(data):
        end = start + rng.choice((0, 1, 7, 300, 5000))
        yield data[start:end]
        start = end


@every_recording
@pytest.mark.parametrize("cut", [whole, bytewise, at_random])
@pytest.mark.usefixtures("in_utc")
def test_expected_events(recording: Path, cut: Callable[[bytes], Iterator[bytes]]) -> None:
    """A recording yields its expected events and files, however its chunks fall."""
    expected = json.loads(recording.with_suffix(".expected.json").read_bytes())
    transcript = Transcript(context(recording.parent.name))

    events = [event for chunk in cut(recording.read_bytes()) for event in transcript.feed(chunk)]
    events += transcript.finish(Ending(rc=expected["rc"], now=0))

    assert events == msgspec.convert(expected["events"], list[Event])
    assert transcript.take_files() == expected["files"]
    assert transcript.take_files() == {}


@every_recording
def test_hashes(recording: Path) -> None:
    """`finished` holds the hash of the stream, and a plan or report that of its file."""
    expected = json.loads(recording.with_suffix(".expected.json").read_bytes())
    for event in msgspec.convert(expected["events"], list[Event]):
        if event.kind == "finished":
            assert event.sha256 == sha256(recording.read_bytes()).hexdigest()
        elif event.sha256:
            assert event.sha256 == sha256(expected["files"][event.path].encode()).hexdigest()


@every_recording
def test_cut_short(recording: Path) -> None:
    """A stream that is cut anywhere still ends in exactly one `finished`."""
    data = recording.read_bytes()
    for end in range(0, len(data), 397):
        events = replay([data[:end]], context(recording.parent.name), Ending(rc=None, now=0))
        assert [event.kind for event in events].count("finished") == 1


@pytest.mark.parametrize(
    ("name", "states"),
    [
        ("clean", "--b-b-b--c"),
        ("background_waited", "--b-bbbbbbbcc--c"),
        ("shell_moved_to_background", "-bbbbbbbbbbbbcc--c"),
        ("subagent_background", "--bbbbbbbbbb----cc"),
    ],
)
def test_busy_and_concluded(name: str, states: str) -> None:
    """After each line, an agent is (b)usy with a call or job, (c)oncluded, or neither."""
    transcript, seen = Transcript(context("claude")), ""
    for line in (FIXTURES / "claude" / f"{name}.jsonl").read_bytes().splitlines(keepends=True):
        transcript.feed(line)
        seen += "c" if transcript.concluded else "b" if transcript.busy else "-"
    assert seen == states
