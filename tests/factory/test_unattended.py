"""What a wave leaves for the person who comes back to it."""

import json
import os
import pty
from contextlib import suppress


def test_a_busy_host_in_the_merge_queue_holds_only_the_unit_with_the_quiet_gate(project):
    project.configure(limits={"quiet_wait": "1ms"})
    project.passed("a", gate=None, header="gate[quiet]: true")
    project.passed("b")
    busy = project.home / "locks/gates/1-1"
    holder = {"task": "other", "gate": "2", "pid": os.getpid(), "host": os.uname()[1]}
    project.write({busy: json.dumps(holder)})

    assert "rule quiet" in project.run("run", "--all", "--land", code=6).out
    assert "host busy" in project.run("land", "a", "--merge", code=6).err
    assert (project.status("a"), project.status("b")) == ("passed", "landed")
    busy.unlink()
    project.run("run", "--all", "--land")
    assert (len(project.events("dispatched")), project.events("rebased")) == (2, [])
    project.verify()


def test_signals_that_a_wave_landed_over_are_listed_but_hold_no_stop(project):
    project.write({"../stop": '{"hook_event_name": "Stop", "session_id": "s"}'})
    project.unit("a")
    project.run("run", "a", "--land")
    project.run("gate")
    assert not project.run("hook", "claude", "../stop").out
    assert "a no-plan" in project.run("feedback").out

    project.write({"../signal": '{"task": "a", "kind": "signal", "signal": "no-plan"}'})
    project.run("log", "--json", "../signal")
    project.run("gate", code=6)
    assert project.run("hook", "claude", "../stop").json["decision"] == "block"


def test_a_green_wave_raises_no_alarm_on_a_terminal(project):
    project.unit("a")
    ours, theirs = pty.openpty()
    wave = project.spawn("run", "a", "--land", stdout=theirs)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, suppress(OSError):  # how Linux ends it
        while chunk := terminal.read(4096):
            shown += chunk
    assert wave.wait() == 0
    assert project.events("signal") and project.events("finished")[0].gates_unrun
    assert b"1 of 1 landed" in shown
    assert not [word for word in (b"andon", b"never ran", b"signal", b"warning") if word in shown]
