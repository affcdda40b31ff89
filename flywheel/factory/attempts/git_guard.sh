# git for a worker: it reads the unit's repository, and does anything in any other.
# flywheel puts $git and $repository above these lines.

unset GIT_TRACE2_EVENT # the trace is for a git that did not come this way

options=0 # how many words come before the verb

only_reads() {
  while :; do
    case $1 in
      -C | -c | --git-dir | --work-tree | --namespace | --config-env)
        [ $# -gt 1 ] || return 0
        options=$((options + 2)); shift 2 ;;
      -*) options=$((options + 1)); shift ;;
      *) break ;;
    esac
  done
  [ $# -gt 0 ] || return 0
  verb=$1; shift
  operands=0
  for word; do case $word in -*) ;; *) operands=$((operands + 1)) ;; esac; done

  case $verb in
    status | diff | diff-* | log | show | show-* | shortlog | whatchanged | blame | annotate | \
    grep | describe | rev-* | ls-* | cat-file | for-each-ref | name-rev | merge-base | \
    merge-tree | merge-file | range-diff | cherry | check-* | verify-* | count-objects | \
    format-patch | archive | patch-id | hash-object | write-tree | stripspace | var | help | \
    version | init | clone) return 0 ;;
    stash | worktree | notes | sparse-checkout) case $1 in list | show) return 0 ;; esac ;;
    remote) case $1 in '' | -v | --verbose | show | get-url) return 0 ;; esac ;;
    submodule) case $1 in '' | status | summary) return 0 ;; esac ;;
    lfs) case $1 in ls-files | status | env | version) return 0 ;; esac ;;
    reflog) case $1 in expire | delete | drop | write) ;; *) return 0 ;; esac ;;
    update-index) has '--refresh' "$@" && [ $operands = 0 ] && return 0 ;;
    apply) has '--index --cached --3way -3 --intent-to-add -N' "$@" || return 0 ;;
    symbolic-ref) has '-d --delete' "$@" || [ $operands -gt 1 ] || return 0 ;;
    config)
      case $1 in get | list) return 0 ;; esac
      has '--get --get-all --get-regexp --get-urlmatch --list -l' "$@" && return 0
      has '--unset --unset-all --remove-section --edit -e edit' "$@" || [ $operands -gt 1 ] ||
        return 0 ;;
    branch | tag)
      has '-d -D --delete -m -M --move -c -C --copy -f --force -u --set-upstream-to
        --unset-upstream --edit-description' "$@" && return 1
      [ $operands = 0 ] && return 0
      has '-l --list --contains --no-contains --merged --no-merged --points-at' "$@" && return 0 ;;
  esac
  return 1
}

has() {
  flags=$1; shift
  for word; do for flag in $flags; do [ "${word%%=*}" = "$flag" ] && return 0; done; done
  return 1
}

repository_of() {
  kept=0
  for word; do
    shift
    [ $kept -lt $options ] && kept=$((kept + 1)) && set -- "$@" "$word"
  done
  "$git" "$@" rev-parse --path-format=absolute --git-common-dir 2>/dev/null
}

if ! only_reads "$@" && [ "$(repository_of "$@")" -ef "$repository" ]; then
  [ -z "$FLYWHEEL_ATTEMPT" ] || (umask 077; echo "$verb" >>"$FLYWHEEL_ATTEMPT.refused") 2>/dev/null
  echo "flywheel: git $verb is refused: workers only read git. Edit the files, and flywheel" \
    "commits them." >&2
  exit 1
fi
exec "$git" "$@"
