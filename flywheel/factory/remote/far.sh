# What flywheel does on a host. Every script sets $folder, $sender and $serial, and has these.
#
#   $folder/repo      the commits that all trees share
#   $folder/root      stands in for the main checkout: what trees link to
#   $folder/trees/N   a tree
#   $folder/state/N   its git folder, and the files of its jobs
#
# A reply can be lost, so each function may run again, even while its first run goes on.

set -e
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR CDPATH
export GIT_LFS_SKIP_SMUDGE=1 GIT_LITERAL_PATHSPECS=1
staged=

git() {
  command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c init.defaultRefFormat=files "$@"
}

field() { printf '%s\0' "$@"; }

chunk() {
  [ -e "$1" ] || exit 90
  [ ! -s "$1" ] || dd if="$1" bs="$2" skip="$3" count=1 2>/dev/null
}

# Wait for the script that last took this turn; the bound is for a pid that was used again.
# A script that a dead connection delivers after a later one of the same $sender does nothing.
take_turn() {
  turn=$1/turn waited=0 by= at= pid=
  while read -r by at pid <"$turn" && kill -0 "$pid" && [ $((waited += 1)) -lt 600 ]; do
    sleep 1
  done 2>/dev/null
  [ "$by" != "$sender" ] || [ "$at" -le "$serial" ] || exit 1
  echo "$sender $serial $$" >"$turn"
  trap end_turn EXIT
}

end_turn() { echo "$sender $serial" >"$turn"; }

survey() {
  mkdir -p -m 700 "$folder"
  cd -P "$folder"
  field "$PWD" "$(command git version 2>&1)" "$(command -v bash)" "$(df -Pk .)" "$(date +%s)"
}

# Input: lines that write the repository's settings. Output: the last commit that arrived whole.
open_repo() {
  cd "$folder"
  take_turn "$folder"
  [ -f repo/HEAD ] || git init -q --bare --template= --object-format="$1" repo
  mkdir -p root trees state
  find in -mtime +0 -prune -exec rm -rf {} + 2>/dev/null || :
  write_files
  git --git-dir=repo rev-parse -q --verify refs/heads/sent || :
}

write_files() {
  umask 077
  fed sh -e
}

stage() {
  (umask 077; mkdir -p "$folder/in/$1"; cat >"$folder/in/$1/.$2.$$")
  mv "$folder/in/$1/.$2.$$" "$folder/in/$1/$2"
}

from_staged() { staged=$folder/in/$1; }

unstage() { rm -rf "$folder/in/$1"; }

# Run a command on the script's input, which may have come in pieces.
fed() { if [ "$staged" ]; then cat "$staged"/* | "$@"; else "$@"; fi; }

unpack() {
  if [ "$staged" ]; then
    fed git index-pack --stdin --fix-thin >/dev/null
  else
    git unpack-objects -q
  fi
}

add_commit() { fed git hash-object -w -t commit --stdin >/dev/null; }

receive() {
  [ -f "$folder/repo/HEAD" ] || exit 90
  take_turn "$folder"
  export GIT_DIR="$folder/repo"
  unpack
  echo "$1" >"$GIT_DIR/refs/heads/sent"
}

# Make a git folder that borrows the shared objects, for the work tree $1.
graft() {
  git init -q --template= --object-format="$format" --separate-git-dir "$2" "$1"
  printf '[include]\n\tpath = "%s/settings"\n' "$folder" >>"$2/config"
  mkdir -p "$2/info"
  echo "$folder/repo/objects" >"$2/objects/info/alternates"
}

make_tree() {
  [ -f "$folder/repo/HEAD" ] || exit 90
  format=$2 tree=$folder/trees/$1 state=$folder/state/$1
  if [ ! -x "$state/guard/git" ] || [ ! -f "$tree/.git" ]; then
    mkdir -p "$state/guard" "$state/agent" "$state/installed"
    take_turn "$state"
    rm -rf "$tree" "$state/git"
    graft "$tree" "$state/git"
    {
      echo '#!/bin/sh'
      echo "git='$(unset -f git; command -v git)'"
      echo 'repository=${0%/guard/git}/git'
      cat "$folder/guard"
    } >"$state/guard/git"
    chmod 700 "$state/guard/git"
    end_turn
  fi
}

# `own` is an index that only flywheel touches, so nothing can be hidden from it.
enter() {
  tree=$folder/trees/$1 state=$folder/state/$1
  [ -d "$state/git" ] && cd "$tree" || exit 90
  take_turn "$state"
  export GIT_DIR="$state/git" GIT_WORK_TREE="$tree" GIT_INDEX_FILE="$state/git/own"
}

is_inside() {
  case $1 in */*) ;; *) return 0 ;; esac
  case $(cd -P "./${1%/*}" 2>/dev/null && pwd)/ in "$tree"/* | /) return 0 ;; esac
  return 1
}

# Take back the last unit's links and copies, and pass on the repository's tags.
hand_over() {
  if [ -s "$state/borrowed" ]; then
    while IFS= read -r name; do ! is_inside "$name" || rm -rf "./$name"; done <"$state/borrowed"
    : >"$state/borrowed"
    : >"$GIT_DIR/info/exclude"
  fi
  for name in packed-refs shallow; do
    if [ -s "$folder/repo/$name" ]; then cp "$folder/repo/$name" "$GIT_DIR/"; fi
  done
}

# Make room for a link or a copy, which git is told to overlook with the pattern $2.
borrow() {
  is_inside "$1" || { echo "$1 is not a path inside the tree" >&2; exit 1; }
  printf '%s\n' "$1" >>"$state/borrowed"
  printf '%s\n' "$2" >>"$GIT_DIR/info/exclude"
  rm -rf "./$1"
  case $1 in */*) mkdir -p "./${1%/*}" ;; esac
}

link() {
  [ -e "$3" ] || exit 90
  [ -e "./$1" ] || { borrow "$1" "$2"; ln -s "$3" "./$1"; }
}

check_out() {
  git read-tree --reset -u --no-recurse-submodules "$1"
  git clean -q -ffd
}

# Show the commit $1 as checked out. With a second argument, the files are just as in it.
stand_on() {
  echo "$1" >"$GIT_DIR/HEAD"
  for ref in "$GIT_DIR/refs/stash" "$GIT_DIR"/refs/tags/* "$GIT_DIR/index.lock"; do
    [ ! -e "$ref" ] || rm -rf "$ref"
  done
  if [ ! "$2" ]; then
    git read-tree --reset --index-output="$GIT_DIR/index" "$1"
  elif [ ! "$GIT_DIR/own" -ef "$GIT_DIR/index" ]; then
    ln -f "$GIT_DIR/own" "$GIT_DIR/index"
  fi
}

submodule() (
  unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
  format=$4
  [ -f "$1/.git" ] || graft "./$1" "$state/git/module-$3"
  cd "./$1"
  git checkout -q -f --detach "$2"
  git clean -q -ffd
)

venv() {
  for place; do [ ! -d "$place/.venv" ] || { field "$place/.venv"; return; }; done
  field ''
}

# What the agent did to git since `stand_on $1`, a line for each thing.
git_writes() {
  read -r head <"$GIT_DIR/HEAD"
  [ "$head" = "$1" ] || echo "HEAD: moved to $head"
  [ ! -e "$GIT_DIR/refs/stash" ] || echo 'stash: made'
  for ref in "$GIT_DIR"/refs/tags/*; do [ ! -e "$ref" ] || echo "tags: +${ref##*/}"; done
  [ "$GIT_DIR/own" -ef "$GIT_DIR/index" ] ||
    GIT_INDEX_FILE=$GIT_DIR/index git diff-index --cached --name-only "$1" | sed 's/^/index: staged /'
  field ''
}

# When the job $1 last spoke, in which time zone, and how its errors begin.
last_words() {
  date -r "$1.jsonl" '+%s %z' 2>/dev/null || :
  field ''
  [ ! -s "$1.err" ] || chunk "$1.err" 16384 0 | tr -d '\000'
  field ''
}

# The tree as it is, and a pack of what the tree $1 lacks of it; or, failing that, the commit $2.
snapshot() {
  git add -A --ignore-errors || [ $? = 1 ]
  git write-tree >"$state/snapshot"
  read -r now <"$state/snapshot"
  field "$now"
  [ "$now" = "$1" ] || pack "$now" "$1" 2>/dev/null || pack "$now" "$2^{tree}"
}

pack() {
  printf '%s\n^%s\n' "$1" "$2" >"$state/snapshot"
  git pack-objects -q --revs --stdout --threads=1 <"$state/snapshot"
}

# What stands for an install: the manifests' digest, and the environments that it left.
installation() { echo "$1" .venv* node_modules*; }

remove_trees() {
  for number; do
    tree=$folder/trees/$number state=$folder/state/$number
    rm -rf "$tree" "$state" 2>/dev/null || { chmod -R u+w "$tree"; rm -rf "$tree" "$state"; }
  done
  set -- "$folder"/trees/*
  [ ! -e "$1" ] || return 0
  rm -rf "$folder/root"
  git --git-dir="$folder/repo" -c gc.autoDetach=false gc -q --auto --prune=never
}
