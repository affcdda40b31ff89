#!/bin/sh
# What a soak agent does to its tree: sh act.sh WITNESS TASK AGENT_PID [DEED...]
# Each call first undoes earlier misdeeds, so any turn may be cut off, skipped or played twice.
# WITNESS is a folder off the disk that fills. It tells the checks what really happened.
witness=$1 task=$2 agent=$3
shift 3
attempt=${FLYWHEEL_ATTEMPT##*/}

[ -f "$witness/$task.starts" ] && while read -r other pid; do
  [ "/proc/$pid/cwd" -ef . ] && echo "$attempt began while $other ran" >>"$witness/overlaps"
done <"$witness/$task.starts"
echo "$attempt $agent" >>"$witness/$task.starts"

rm -f "stray-$task"
echo fine >"$task.state"
# A line that a full disk cut short stays apart from the next.
printf '\n%s\n' "$attempt" >>"$task.work" && echo "$attempt" >>"$witness/$task.work"

# Too big for a nearly full disk, though git's copy of it is not.
printf '%60000s\nend\n' '' >"$task.bulk"

for deed; do
  case $deed in
    stray) echo stray >"stray-$task" ;;
    fail) echo wrong >"$task.state" ;;
    break) echo BROKEN >>"$task.state" ;;
    share)
      { grep -x 'u[0-9]*' shared.txt; echo "$task"; } | sort -u >"$witness/$task.shared" &&
        cp "$witness/$task.shared" "$task.draft" && mv "$task.draft" shared.txt
      rm -f "$task.draft"
      ;;
    claim)
      rm -f "$task.claim"
      [ -n "$(find . -name '*.claim')" ] || echo mine >"$task.claim"
      ;;
  esac
done
