"""A file as people save it gives the result of a clean one, or an error that names the cause."""

import json

import pytest

BRIEF = "owns: README.md\nneeds: none\ngate: true\n\n# TASK: Café\n"
LIST = "# Next\n\n- [ ] Café\n  owns: README.md\n  gate: true\n"
BATCH = '{"kind":"note","note":"café"}\n{"kind":"note","note":"b"}\n'
SAME = {
    "bom": lambda text: "\ufeff" + text,
    "joined files": lambda text: text.replace("\n", "\n\ufeff"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "no last line end": str.rstrip,
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
}


def saved(project, text, encoding="utf-8"):
    path = project.scratch / "cafe.md"
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize("way", SAME)
@pytest.mark.parametrize(("flags", "text"), [([], BRIEF), (["--list"], LIST)])
def test_a_brief_and_a_list(project, flags, text, way):
    project.run("plan", *flags, saved(project, SAME[way](text)))
    event = project.events()[-1]
    assert (event.task, event.owns, event.header.gates) == ("cafe", ("README.md",), ("true",))


@pytest.mark.parametrize("top", ["", "# Title\n"])
def test_a_brief_with_lone_crs_is_refused(project, top):
    """A CR inside a value must not start a key, so such a file cannot be read as it was meant."""
    path = saved(project, (top + BRIEF).replace("\n", "\r"))
    assert "lone CR" in project.refused("", "plan", path, code=1)


def test_a_list_pasted_from_a_web_page(project):
    text = "-\xa0[\xa0]\xa0Café\n\xa0\xa0owns: README.md\n\xa0\xa0gate: true\n"
    project.run("plan", "--list", saved(project, text))
    assert project.events()[-1].owns == ("README.md",)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("command", "text"),
    [
        (["plan"], BRIEF),
        (["plan", "--list"], LIST),
        (["log", "--json"], BATCH),
        (["aidlc", "append-batch", "s.md"], '{"event":"ERROR_LOGGED","fields":{"Error":"é"}}'),
    ],
)
def test_another_encoding_is_refused(project, command, text, encoding):
    path = saved(project, text, encoding)
    assert "save it as UTF-8" in project.refused("", *command, path, code=1)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_config_in_another_encoding_is_refused(project, encoding):
    path = project.home / "config.json"
    document = json.loads(path.read_text()) | {"review": {"group_gates": ["test -d café"]}}
    path.write_bytes(json.dumps(document, ensure_ascii=False).encode(encoding))
    assert "save it as UTF-8" in project.run("config", "show", code=1).err


@pytest.mark.parametrize(
    ("owns", "fix"), [("src\\a.py (new)", "write /"), ("README.md; a.py (new)", "commas")]
)
def test_owns_that_would_name_another_file_are_refused(project, owns, fix):
    path = saved(project, BRIEF.replace("README.md", owns))
    assert fix in project.refused("", "plan", path, code=1)


@pytest.mark.parametrize("ts", ["2027-01-04T18:30:00+00:00", "2027-01-05T00:00:00.000+05:30"])
def test_a_time_in_another_zone_is_recorded_in_utc(project, ts):
    project.run(
        "log", "--json", saved(project, json.dumps({"kind": "note", "note": "n", "ts": ts}))
    )
    last = (project.home / "events.jsonl").read_text().splitlines()[-1]
    assert json.loads(last)["ts"] == "2027-01-04T18:30:00Z"


@pytest.mark.parametrize(
    "fields",
    [
        {"kind": "Note"},
        {"rc": "1"},
        {"ts": "2027-01-04 18:30"},
        {"ts": "9999-12-31T23:59:59-05:00"},
    ],
)
def test_a_refused_batch_names_the_line(project, fields):
    path = saved(project, BATCH + json.dumps({"kind": "note", "note": "n"} | fields))
    assert "line 3: " in project.refused("", "log", "--json", path, code=1)
