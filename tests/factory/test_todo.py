import pytest

from flywheel.protocol import todo
from tests.project import write

LIST = """\
# To do

## Parser

- [ ] Accept `--json` in status
  It should print one object.
  - [ ] also in the docs
  Owns: README.md
  - gate: `test -f README.md`
- [x] Already done
* [ ] Support C++

1. [ ] Third
  needs: Accept --json in status, Already done

  ```
  gate: never run
  ```

- Later
  + [ ] Fourth
    id: four
    owns:
      - a/ (new)
      - b/ (new)

```
- [ ] an example
```
<!--
- [ ] shelved
-->
"""


@pytest.fixture
def plan(project):
    project.configure(review={"group_gates": ["true"]})

    def plan(text, code=0):
        (project.root / "TODO.md").write_bytes(text.encode() if isinstance(text, str) else text)
        return project.run("plan", "--list", "TODO.md", "--json", code=code)

    return plan


@pytest.mark.parametrize(
    "saved", [LIST, "\ufeff" + LIST.replace("\n", "\r\n"), LIST.replace("\n", "  \n")]
)
def test_each_open_item_becomes_a_brief(project, plan, saved):
    result = plan(saved)
    first, second, third, fourth = project.events("planned")
    assert not result.err
    assert (first.task, first.owns) == ("accept-json-in-status", ("README.md",))
    assert first.header.gates == ("test -f README.md",)
    assert "one object.\n- [ ] also in the docs" in (project.root / first.brief).read_text()
    assert second.task.startswith("support-c-") and second.owns == ("**",)
    assert (third.needs, third.header.gates) == ((first.task,), ())
    assert (fourth.task, fourth.owns) == ("four", ("a/", "b/"))
    assert "To do / Parser / Later" in (project.root / fourth.brief).read_text()


def test_different_titles_get_different_ids():
    long = "Make the parser accept every kind of file that "
    titles = [
        "Support C++",
        "Support C#",
        "修复登录",
        "修复注册",
        long + "Ada has",
        long + "Bo has",
    ]
    assert len(set(map(todo.id_for, titles))) == len(titles)
    assert todo.id_for("**Fix** the café's `menu.py`.") == "fix-the-cafes-menu-py"


def test_planning_again_takes_only_what_is_new_or_edited(project, plan):
    plan("- [ ] One\n- [ ] Two\n- [ ] Three\n")
    result = plan("# Moved\n\n1. [ ] Zero\n2. [ ] Two\n   More.\n3. [ ] One\n4. [x] Three\n")
    assert result.json == {"planned": ["zero", "two"], "unchanged": ["one"]}
    assert "three is no longer open" in result.err
    (project.home / "briefs/one.md").unlink()
    assert plan("- [ ] One\n").json["planned"] == ["one"]


def test_a_landed_item_is_never_done_twice(project, plan):
    text = f"- [ ] One\n  {project.agent.script(write('one.txt'))}\n"
    plan(text)
    project.run("run", "--all", "--land")
    assert project.git("log", "-1", "--format=%s") == "One"
    assert plan(text + "  An afterthought.\n").json["planned"] == []
    project.verify()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("- [x] Done\n- a remark\n", "no open item"),
        ("- [ ] Same\n  a\n- [ ] same.\n  b\n", "TODO.md:3: duplicate id same"),
        ("- [ ] Fine\n- [ ] Odd\n  gates: true\n", 'TODO.md:2: "gates:" is not a key'),
        ("- [ ] Fine\n- [ ] Odd\n  needs: nothing\n", "TODO.md:2: it needs nothing"),
        ("- [ ] Odd\n  id: ../up\n", "cannot be a task id"),
        ("- [ ] Café\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_list_plans_nothing(project, plan, text, complaint):
    assert complaint in plan(text, code=1).err
    assert not project.events() and not list((project.home / "briefs").iterdir())


def test_what_is_left_out_is_named(plan):
    result = plan("- [ ] One\n- [ ] One\n\n-[ ] Two\n\n- [x] Three\n  - [ ] Four\n")
    assert result.json["planned"] == ["one"]
    assert "left out line 4, 7" in result.err and "duplicate of line 1" in result.err


def test_an_item_does_not_take_over_another_unit(project, plan):
    project.unit("one")
    assert "belongs to the unit of .flywheel/briefs/one.txt" in plan("- [ ] One\n", code=1).err
