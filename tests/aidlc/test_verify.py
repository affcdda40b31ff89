import json
from hashlib import sha256

import pytest

from flywheel.aidlc import verify
from tests.aidlc.shards import INTENT, add, at, block

ROWS = {
    "t": ("HUMAN_TURN", {}),
    "a": ("GATE_APPROVED", {}),
    "q": ("QUESTION_ANSWERED", {}),
    "b": ("GATE_REJECTED", {"Recovered": "true"}),
    "f": ("GATE_APPROVED", {"Recovered": "true"}),
    "A": ("AUTONOMY_MODE_SET", {"Mode": "autonomous"}),
    "G": ("AUTONOMY_MODE_SET", {"Mode": "gated"}),
}


def found(path, rule):
    return [finding for finding in verify(path).findings if finding.rule == rule]


@pytest.mark.parametrize(
    ("shards", "code"),
    [
        ("t1 a1 t1 q1", 0),
        ("t1 a2 a3", 6),
        ("t1 q2 a3", 6),
        ("a1 t2", 6),
        ("a1 a2", 0),  # no turns are recorded at all
        ("t5 a1", 0),  # position decides
        ("t1 b2 a2", 0),
        ("t1 a2 f3", 6),
        ("t1 A2 a3 a4", 0),
        ("t1 a2 A3 a4", 6),  # nobody granted the autonomy
        ("t1 A2 G3 a4", 6),
        ("t1 | a2", 0),
        ("t2 | a1", 6),
        ("t1 | a1", 8),
        ("a1 | t1", 8),
        ("t1 a2 | t2 a3", 8),
        ("t1 a2 | t2", 0),  # a tie that makes no difference
        ("t1 A2 G3 | a3", 8),
    ],
)
def test_a_decision_needs_a_human_turn_of_its_own(aidlc, shard, shards, code):
    for number, rows in enumerate(shards.split("|")):
        blocks = (block(ROWS[kind][0], int(time), **ROWS[kind][1]) for kind, time in rows.split())
        add(shard.with_name(f"{number}.md"), *blocks)
    aidlc("verify", ".", code=code)


def test_a_decision_cannot_hide_in_a_torn_block(aidlc, shard):
    add(shard, block("HUMAN_TURN"), block("GATE_APPROVED"), block("GATE_APPROVED", Stage="x")[:-6])
    assert "FAIL human-turn" in aidlc("verify", ".", code=6).out


def test_intents_do_not_share_turns(aidlc, tmp_path):
    add(tmp_path / "one/audit/a.md", block("HUMAN_TURN", 1))
    add(tmp_path / "two/audit/a.md", block("GATE_APPROVED", 2), block("HUMAN_TURN", 3))
    assert aidlc("verify", ".", "--json", code=6).json["verdict"] == "fail"


def test_a_conflict_marker_fails(aidlc, shard):
    add(shard, "<<<<<<< HEAD\n", block("A"), "=======\n", block("B"), ">>>>>>> theirs\n")
    aidlc("verify", ".", code=6)
    assert [finding.line for finding in found(shard, "conflict-marker")] == [2, 9, 16]


def test_a_fork_hash_survives_reformatting_but_no_edit(aidlc, shard):
    data = add(shard, block("ERROR_LOGGED", Tool="git")).read_bytes()
    pin = {"Source_Audit_Hash": sha256(data).hexdigest(), "Fork_Boundary": len(data)}
    data = add(shard, block("AUDIT_FORKED", **pin)).read_bytes()
    aidlc("verify", ".")
    shard.write_bytes(data.replace(b"Heading\n", b"Heading\n\n").replace(b"\n", b"\r\n"))
    assert "WARN reformatted" in aidlc("verify", ".").out
    shard.write_bytes(data.replace(b"git", b"hg!"))
    assert "FAIL fork-hash" in aidlc("verify", ".", code=6).out


START = block("WORKFLOW_STARTED") + block("STAGE_STARTED", 1, Stage="s")
FIRED = block("SENSOR_FIRED", Fire_id="1")
REQUEST = block("REVIEW_REQUESTED", Request_Id="r", Artifact_Fingerprint="x")
INVOKED = block("MERGE_DISPATCH_INVOKED", Bolt_slug="b")
MERGED = block("SWARM_SOURCE_MERGED", Previous_Source_Fingerprint="a", Source_Fingerprint="b")
RECEIPT = block("UNIT_COMPLETED", 3, Stage="s", Run_floor=f"STAGE_STARTED:{at(1)}#1")
WARNINGS = {  # rule -> a trail that draws it, and a like one that does not
    "fields": (block("SESSION_ENDED"), block("SESSION_ENDED", REASON="")),
    "transition": (START + block("GATE_APPROVED", Stage="s"), block("GATE_APPROVED", Stage="s")),
    "fire-id": (FIRED, FIRED + block("SENSOR_FAILED", Fire_id="1")),
    "empty-pass": (block("SENSOR_PASSED", Note="tool-unavailable"), block("SENSOR_PASSED")),
    "review": (
        REQUEST + block("REVIEW_COMPLETED", Request_Id="r", Request_Fingerprint="y"),
        REQUEST + block("REVIEW_COMPLETED", Request_Id="r", Request_Fingerprint="x"),
    ),
    "merge-dispatch": (INVOKED, INVOKED + block("MERGE_DISPATCH_FALLBACK", Bolt_slug="b")),
    "source-chain": (MERGED * 2, MERGED + MERGED.replace(": a\n", ": b\n")),
    "run-floor": (
        START + block("GATE_REJECTED", 2, Stage="s") + RECEIPT,
        START + block("GATE_REJECTED", 2, Stage="other") + RECEIPT,
    ),
    "empty": ("", block("A")),
    "secret": (block("A", Error="ghp_" + "x" * 36), block("A", Error="https://u:[masked]@host")),
    "home-path": (block("A", File="/Users/ada/x"), block("A", File="<project-dir>/home/x")),
}


@pytest.mark.parametrize("rule", WARNINGS)
def test_warnings_do_not_fail(aidlc, tmp_path, rule):
    odd, fine = (add(tmp_path / f"{n}.md", text) for n, text in enumerate(WARNINGS[rule]))
    out = aidlc("verify", odd).out
    assert f"WARN {rule} " in out and "ghp_" not in out
    assert not found(fine, rule)


def test_tied_boundaries_make_an_ambiguous_floor(shard):
    add(shard, block("GATE_REJECTED", 2, Stage="s"))
    receipt = block("UNIT_COMPLETED", 3, Stage="s", Run_floor=f"AMBIGUOUS:{at(2)}#0123456789ab")
    add(shard.with_name("b.md"), block("STAGE_STARTED", 2, Stage="s"), receipt)
    assert not found(shard.parent, "run-floor")


def test_a_validation_basis_follows_its_files(tmp_path, shard):
    def digest(**item):
        text = json.dumps([item], sort_keys=True, separators=(",", ":"))
        return "sha256:" + sha256(text.encode()).hexdigest()

    path = f"{INTENT}/inception/design/plan.md"
    plan = add(tmp_path / path.replace(".md", ".txt")).rename(tmp_path / path)
    plan.write_text("the plan")
    output = {"artifact": "plan", "producer": "design", "instanceCount": 1, "presentCount": 1}
    output["structureHash"] = digest(path=path, unit=None, unitKind=None)
    output["contentHash"] = digest(path=path, present=True, sha256=sha256(b"the plan").hexdigest())
    basis = json.dumps({"schema": 3, "inputs": [], "outputs": [output]})
    add(shard, block("STAGE_COMPLETED", Stage="design", Validation_Basis=basis))
    assert not found(tmp_path, "basis")
    for change in (lambda: plan.write_text("another"), plan.unlink):
        change()
        assert "plan has changed" in found(tmp_path, "basis")[0].message


def rewrite(path, change):
    path.write_bytes(change(path.read_bytes()))


TAMPERING = {
    "edit": lambda shard, side: rewrite(shard, lambda data: data.replace(b"FIRST", b"FIRSt")),
    "cut": lambda shard, side: rewrite(shard, lambda data: data[: data.rindex(b"\n## ")]),
    "delete": lambda shard, side: shard.unlink(),
    "drop a link": lambda shard, side: rewrite(side, lambda data: data.split(b"\n", 1)[1]),
    "garble": lambda shard, side: side.write_text("{"),
    "empty": lambda shard, side: side.write_text(""),
}


@pytest.mark.parametrize("how", TAMPERING)
def test_a_seal_shows_tampering_and_is_not_renewed_over_it(aidlc, shard, how):
    for event in ("FIRST", "SECOND"):
        add(shard, block(event))
        aidlc("verify", ".")
        aidlc("seal", ".")
    TAMPERING[how](shard, shard.with_suffix(".md.seal"))
    assert "FAIL seal" in aidlc("verify", ".", code=6).out
    aidlc("seal", ".", code=6)


def test_a_seal_holds_in_a_windows_checkout(aidlc, shard):
    first = aidlc("seal", add(shard, block("A")), "--json").json
    for path in shard.parent.iterdir():
        rewrite(path, lambda data: data.replace(b"\n", b"\r\n"))
    assert aidlc("seal", shard, "--json").json == first
