# PID 1 of the sandbox (see sandbox.py): start the scripted model, then run the command.
#
#   sandbox.sh PROJECT_ROOT PYTHON PORT MODEL_LOG COMMAND [ARG...]
set -euo pipefail

(($$ == 1)) || { echo "sandbox.sh runs only in the namespaces that sandbox.py makes" >&2; exit 2; }
root=$1 python=$2 port=$3 log=$4
shift 4

ip link set lo up
read -r _listening < <(
  cd "$root" && exec "$python" -E -m tests.real.scripted_model --port "$port" --log "$log" </dev/null
)

# Not exec: this shell stays as PID 1, so that the command gets ordinary signal handling.
"$@"
exit
