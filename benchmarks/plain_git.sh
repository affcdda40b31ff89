#!/bin/sh
# What one would write without an orchestrator: no record, no recovery, no gate but $GATE.
#
#   plain_git.sh TREES JOBS UNIT...
set -eu
trees=$1 jobs=$2
shift 2

for unit; do
  git worktree add -q -b "$unit" "$trees/$unit"
done
printf '%s\n' "$@" | xargs -P "$jobs" -n 1 \
  sh -c 'cd "$0/$1" && echo "Create $1.txt" | claude -p >/dev/null' "$trees"
for unit; do
  git merge -q --no-ff --no-edit "$unit"
  eval "${GATE-}"
  git worktree remove "$trees/$unit"
done
