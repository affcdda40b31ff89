#!/bin/sh
# The cheapest claude that does a unit's work, so that a benchmark times the orchestrator.
# It looks for "Create NAME.txt" in its arguments and on stdin, and starts no other process,
# except to commit for the peers that leave that to the agent (FAKE_CLAUDE_COMMITS).

[ "$1" = --version ] && { echo '2.1.358 (Claude Code)'; exit; }

prompt=$*
while IFS= read -r line || [ -n "$line" ]; do
  case $line in *'Create unit-'*) prompt=$line ;; esac
done
case $prompt in *'Create unit-'*) ;; *) echo 'no unit in the prompt' >&2; exit 1 ;; esac
unit=${prompt#*Create unit-}
unit=unit-${unit%%.txt*}

echo "$unit" >"$unit.txt"
eval "${FAKE_CLAUDE_ALSO-}"
if [ -n "$FAKE_CLAUDE_COMMITS" ]; then
  git add "$unit.txt" && git commit -qm "$unit" || exit
fi

session='"session_id":"session-'$unit'"'
usage='"usage":{"input_tokens":100,"output_tokens":20}'
spend='{"fake":{"inputTokens":200,"outputTokens":40,"costUSD":0.001}}'
write='{"type":"tool_use","id":"call","name":"Write","input":{"file_path":"'$PWD/$unit.txt'"}}'
echo '{"type":"system","subtype":"init",'"$session"'}'
[ -z "$FAKE_CLAUDE_WAITS" ] || : <"$FAKE_CLAUDE_WAITS" # a FIFO
printf '%s\n' \
  '{"type":"assistant","message":{"id":"m1","content":[{"type":"text","text":"PLAN order: write"}],'"$usage},$session}" \
  '{"type":"assistant","message":{"id":"m1","content":['"$write],$usage},$session}" \
  '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"call","content":"ok"}]},'"$session}" \
  '{"type":"assistant","message":{"id":"m2","content":[{"type":"text","text":"Done."}],'"$usage},$session}" \
  '{"type":"result","subtype":"success","is_error":false,"terminal_reason":"completed","result":"Done.","total_cost_usd":0.001,"model_usage_since_last_result":'"$spend,$usage,$session}"
