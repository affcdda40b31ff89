"""A reviewer for the `command` adapter that gives prepared answers, and a test's handle on it."""

import json
import shlex

_PROGRAM = """\
cd {folder}
prompt=$(cat)
who=$(printf %s "$prompt" | sed -n 's/^## Your part: //p'); who=${{who:-general}}
echo "$who" >>calls
turn=$who.$(grep -c "^$who$" calls)
printf %s "$prompt" >"$turn.prompt"
cd "$OLDPWD"
if [ -e {folder}/"$turn" ]; then . {folder}/"$turn"; else echo '{{"findings": []}}'; fi
"""


def finding(file="a.txt", **keys):
    usual = {"severity": "blocker", "category": "correctness", "line": 1}
    return (
        usual | {"file": file, "claim": "It is wrong", "scenario": "Read it", "fix": "Mend"} | keys
    )


def reports(*findings):
    """The shell command that answers with `findings`."""
    return f"printf '%s\\n' {shlex.quote('I looked. ' + json.dumps({'findings': findings}))}"


class Reviewer:
    """Unless it is told otherwise, it finds nothing."""

    def __init__(self, project, panel=("correctness", "tests"), **review):
        self.folder = project.scratch / "reviewer"
        self.folder.mkdir()
        program = _PROGRAM.format(folder=shlex.quote(str(self.folder)))
        worker = {"name": "critic", "adapter": "command", "model": "critic"}
        project.configure(
            workers=[project.agent.worker(), worker | {"command": ["sh", "-c", program]}],
            staffing={"reviewer": {"adapter": "command"}},
            review={"panel": [{"persona": persona} for persona in panel], **review},
        )

    def will(self, persona, *commands):
        """One shell command for each of the persona's runs."""
        for turn, command in enumerate(commands, 1):
            (self.folder / f"{persona}.{turn}").write_text(command)

    @property
    def calls(self):
        path = self.folder / "calls"
        return sorted(path.read_text().split()) if path.exists() else []

    def prompt(self, persona, turn=1):
        return (self.folder / f"{persona}.{turn}.prompt").read_text()
