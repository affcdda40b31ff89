# The far side of an SSH host, loaded into each shell. Names start with fw_, because the scripts
# that run in it can see them. A TAG is `FLYWHEEL_JOB=<digest>`: it is in the environment of every
# process of one job, and is its wrapper's $0.

PATH=$PATH:$HOME/.local/bin:/usr/local/bin:/opt/homebrew/bin
# With these, every `bash -c` of a job would read ~/.bashrc, which may undo the job's PATH.
unset SSH_CLIENT SSH2_CLIENT
cd || exit
fw_umask=$(umask)
fw_setsid=$(command -v setsid)
fw_system=$(uname)

# SCRIPT: run it in a subshell, and wait for all that it starts, which could write in a later reply.
# They inherit descriptor 5, and the substitution ends when the last of them has closed it.
fw_run() {
  fw_script=$1
  shift
  { fw_nothing=$(exec 5>&1 >&6 3<&- 6>&-; eval "$fw_script"); } 6>&1
}

# SIZE TOKEN: take SIZE bytes from stdin, and open them as descriptor 3.
# Any failure ends the shell, which would otherwise read the rest of them as commands.
fw_receive() {
  fw_file=$(mktemp) || exit
  echo "$2"
  head -c "$1" >"$fw_file" && [ $(wc -c <"$fw_file") -eq "$1" ] && exec 3<"$fw_file"
  fw_failed=$?
  rm -f "$fw_file"
  [ "$fw_failed" = 0 ] || exit
}

# STATUS OUTPUT ERRORS CWD EXPORTS COMMAND...: call it in a subshell, which it changes.
fw_start() {
  [ -s "$1" ] && return
  for fw_file in "$1" "$2" "$3"; do
    [ -d "${fw_file%/*}" ] || mkdir -p "${fw_file%/*}" || return
  done
  umask 077
  : >>"$2" >>"$3"
  cd "$4" || return
  fw_file=$1 fw_exports=$5
  shift 5
  # The wrapper kills this subshell once it has claimed the job. `&` would be plainer, but leaves
  # SIGINT ignored in every process of the job.
  fw_said=$(
    exec 2>&1
    eval "$fw_exports"
    if [ "$fw_setsid" ]; then "$fw_setsid" "$@"; else set -m; "$@"; fi
    exit
  )
  [ -s "$fw_file" ] || sleep 1 # a repeat of this call may be claiming it
  [ -s "$fw_file" ] && return
  rm -f "$fw_file"
  echo "$fw_said" >&2
  return 1
}

# TAG STATUS: print one line, with `alive` if the wrapper is, and then the status file's lines.
fw_status() {
  if [ -s "$2" ]; then
    # The wrapper first: once it is dead, all that will ever be written is there.
    read -r fw_line fw_pid <"$2"
    fw_wraps "$1" "$2" "$fw_pid" && printf alive
    while read -r fw_line; do printf ',%s' "$fw_line"; done <"$2"
  fi
  echo
}

# fw_wraps TAG STATUS PID: whether PID is the job's wrapper, and not a later owner of that number.
# fw_processes PATTERN: print `PID PARENT GROUP LEADS_A_SESSION MATCHES` for each live process.
if [ "$fw_system" = Linux ]; then
  fw_wraps() { [ "/proc/$3/fd/1" -ef "$2" ]; }

  fw_processes() {
    fw_found=$(LC_ALL=C grep -ls "$1" /proc/[0-9]*/environ)
    [ "$fw_found$fw_members" ] || return 0
    cat /proc/[0-9]*/stat 2>/dev/null | FOUND=$fw_found LC_ALL=C awk '{
      pid = $1; sub(/.*\) /, "")
      if ($1 != "Z") print pid, $2, $3, ($4 == pid), (index(ENVIRON["FOUND"], "/" pid "/") > 0)
    }'
  }
else
  fw_wraps() {
    kill -s 0 "$3" 2>/dev/null || return
    case $fw_seen in *" $3$1"*) return ;; esac # ps is too slow for every look
    case $(ps ww -o command= -p "$3") in *"$1"*) fw_seen=" $3$1$fw_seen" ;; *) return 1 ;; esac
  }

  fw_processes() {
    ps axeww -o pid= -o ppid= -o pgid= -o stat= -o command= |
      LC_ALL=C awk -v tag="$1" '$4 !~ /^Z/ { print $1, $2, $3, ($4 ~ /s/), ($0 ~ tag) }'
  }
fi

# TAG: add the job's processes to fw_members and drop the dead; one that leads a session ends in s.
# A process that cleared its environment still belongs to the job of its parent or its group.
fw_find() {
  # The brackets keep the pattern from matching the command line that holds it.
  fw_table=$(fw_processes "[F]${1#F}")
  [ "$fw_table" ] || { fw_members=; return; }
  fw_members=$(echo "$fw_table" | KNOWN=" $fw_members" awk '
    { parent[$1] = $2; group[$1] = $3; leads[$1] = $4 }
    $5 || ENVIRON["KNOWN"] ~ (" " $1 "s? ") { member[$1] }
    END {
      do {
        grew = 0
        for (pid in parent)
          if (!(pid in member) && (parent[pid] in member || group[pid] in member)) {
            member[pid]; grew = 1
          }
      } while (grew)
      for (pid in member) printf "%s%s ", pid, (leads[pid] ? "s" : "")
    }')
}

# TAG STATUS: whether a process other than the wrapper leads a session.
fw_runs_a_command() {
  [ -s "$2" ] && read -r fw_line fw_pid <"$2" || return
  fw_members=
  fw_find "$1"
  for fw_member in $fw_members; do
    case $fw_member in "$fw_pid"s) ;; *s) return 0 ;; esac
  done
  return 1
}

# TAG: TERM, three seconds' grace, KILL; and again for any process forked meanwhile.
fw_end() {
  fw_members= fw_warned= fw_signal=TERM
  for fw_pause in 0.01 0.04 0.05 0.1 0.3 0.5 1 1 KILL 0.01 0.1 0.5 1 2 3 3; do
    [ "$fw_pause" = KILL ] && fw_signal=KILL && continue
    fw_find "$1"
    [ "$fw_members" ] || return 0
    for fw_pid in $fw_members; do
      fw_pid=${fw_pid%s}
      case $fw_signal$fw_warned in TERM*" $fw_pid "*) continue ;; esac
      fw_warned="$fw_warned $fw_pid "
      kill -s "$fw_signal" "$fw_pid" 2>/dev/null
    done
    sleep "$fw_pause"
  done
}

# FOLDER TIME: print a file under FOLDER that changed after TIME, which is in UTC, for `touch -t`.
fw_changed() (
  cd "$1" && fw_file=$(mktemp) || exit
  TZ=UTC0 touch -t "$2" "$fw_file"
  find . \( -name .git -o -name .flywheel \) -prune -o \
    ! -type d ! -name flywheel.md -newer "$fw_file" -print | head -n 1
  rm -f "$fw_file"
)
