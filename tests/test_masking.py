import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flywheel.masking import MASK, Mask
from tests.project import write

SECRET = "correct-horse-battery"
TOKEN = "ghp_" + "a1B2" * 9


@pytest.mark.parametrize(
    "text, masked",
    [
        (f"a {SECRET}.", f"a {MASK}."),
        (f"\x1b[31m{TOKEN}\n", f"\x1b[31m{MASK}\n"),
        ("key=sk-ant-api03-" + "x" * 40, f"key={MASK}"),
        ("postgres://me:pw@db/app", f"postgres://me:{MASK}@db/app"),
        ("Authorization: Bearer " + "x" * 30, f"Authorization: Bearer {MASK}"),
        ("-----BEGIN RSA PRIVATE" + " KEY-----\nMIIE\nabcd==\n-----END", f"{MASK}\n-----END"),
        ("from-the-url", MASK),
    ],
)
def test_secrets_are_masked(text, masked):
    environment = {"db_password": SECRET, "DATABASE_URL": "mysql://me:from-the-url@db"}
    assert Mask(environment)(text) == masked


def test_what_only_resembles_a_secret_is_kept(tmp_path):
    environment = {
        "API_KEY": "short",
        "GIT_AUTHOR_NAME": "Ada Lovelace",
        "MAX_THINKING_TOKENS": "10000000",
        "SSH_AUTH_SOCK": "/run/agent.sock",
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path),
    }
    text = " ".join((*environment.values(), "task-" + "a" * 30, "http://localhost:80/@me"))
    assert Mask(environment)(text) == text


@given(st.integers(0, 80), st.integers(0, 80))
def test_a_stream_is_masked_however_its_chunks_fall(cut, gap):
    secrets = f"{TOKEN} {SECRET} "
    text = secrets + "." * ((1 << 16) - gap) + secrets * 2
    at = len(text) - 2 * len(secrets) + cut
    mask = Mask({"A_TOKEN": SECRET})
    assert "".join(mask.stream([text[:cut], text[cut:at], text[at:]])) == mask(text)


def test_a_gate_is_spared():
    gate = f"check {SECRET}"
    assert Mask({"A_KEY": SECRET}).sparing(f"{gate} {SECRET}", [gate]) == f"{gate} {MASK}"


def test_a_secret_that_is_printed_stays_in_private_ignored_files(project, monkeypatch):
    monkeypatch.setenv("SAMPLE_TOKEN", SECRET)
    project.run("init", "--track")
    project.git("add", "-A")
    project.git("commit", "-qm", "Track the ledger")
    line = f'{{"type":"assistant","message":{{"content":[{{"type":"text","text":"{SECRET}"}}]}}}}\n'
    cut = line.index(SECRET) + 5
    turn = [
        {"say": f"PLAN order: use {SECRET}"},
        {"shell": f"echo {TOKEN}"},
        write("a.txt"),
        {"raw": line[:cut]},
        {"hang": 0.05},
        {"raw": line[cut:]},
        {"say": f"I used {SECRET}"},
    ]
    failing = [{"say": "Logging in."}, {"stderr": SECRET}, {"exit": 1}]
    project.unit("a", turn, turn, failing, gate="env; false")
    project.unit("b", header="preflight: echo $SAMPLE_TOKEN; false")
    (project.scratch / "delta").write_text(f"Log in with {SECRET}.")
    results = [
        project.run("run", "--all", code=6),
        project.run("run", "a", "--resume", "--delta", project.scratch / "delta", code=4),
        project.run("log", "--kind", "note", "--note", f"it is {SECRET}"),
    ]
    project.verify()
    assert SECRET in project.agent.calls()[-1].prompt
    assert MASK in (project.home / "evidence/a/r1/gate-1.log").read_text()

    shown = repr(results) + repr([call.argv for call in project.agent.calls()])
    assert SECRET not in shown and TOKEN not in shown
    holders = [
        path
        for path in project.home.rglob("*")
        if path.is_file()
        and any(secret.encode() in path.read_bytes() for secret in (SECRET, TOKEN))
    ]
    assert {path.suffix for path in holders} == {".jsonl", ".err", ".in", ".out"}
    for path in holders:
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert project.git("check-ignore", path)
