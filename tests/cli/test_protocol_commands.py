"""Every command, action and flag that scripts written for the protocol may use."""

import pytest

from flywheel.cli._parsing import parser_for

COMMANDS = """\
init --model --variant --force --track --ignore --agents-md --hooks --git-hooks --ci --local
init --local-url
config get set show validate
doctor --worker --record
brief --from-issue --repo --owns --needs --gate --kind --force --no-plan
lint --probe --task
log --task --kind --session --model --attempt --rc --reason --verdict --brief --commit --note
log --goal --base --replan --no-state --json --shard --reanchor --force
goal add list show set --accept
run --worker --model --resume --force-model --delta --allow-overlap --strict-brief --increment
run --worktree --base --workdir --start-timeout --stall-timeout --notify --session
wait --timeout --interval --notify
validate --workdir --carry --live
supervise --once --interval --resume-limited --session --json
inspect --verdict --session --note --commit --workdir
attest --commit --evidence --session
verify --all --json --log --workdir
review --session --verdict --model --agent --worker --round --panel --fix --rounds --fix-worker
review --worktree --allow-overlap --dismiss --note --group --base --cases --sample --main
audit --sample --first-article --wave --session --seed --list --note --workdir --json --release
audit --prev --artifact --checksums --notes --calibration --min-recall
land --commit --note --by-lead --reason --exception --session --allow-untriaged --merge --onto
land --correct
ship --integration --workdir --remote --message --title --body-file --no-merge --ci-timeout
ship --poll --ignore-check --requeue --no-signature --repo
rebase --onto
recover --json --apply --all --dormant-after --session
checkpoint list diff restore drop --force
ledger backup --json
state
status --json --health --stale-after
factory --once --json --plain --readonly --keys --frames --width --height --now
watch --once --last --interval
next
controller --once --health-every
suspend --session --reason --until --stop
resume --session --note --no-redispatch
schedule install status remove --every --fleet --notify
explain --json
trace
context --json --learnings --role
handoff --stdout
gate --json
staff --role --session --model
claim-edit --paths --session --note --worktree
claim --force
release --force
claims
cost
stats --json --by --kind --metrics --window
feedback add dismiss regen export submit --out --yes
fleet add remove list status --name --json --all --idle-after
version
"""


@pytest.mark.parametrize("line", COMMANDS.splitlines(), ids=lambda line: line.split()[0])
def test_it_exists(line):
    name, *words = line.split()
    actions = parser_for(name)._actions
    known = {word for action in actions for word in action.option_strings or action.choices or ()}
    assert {*words, "--dir"} <= known
