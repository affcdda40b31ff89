"""Copying a shard to a Bolt's worktree, and bringing back what was written there."""

import re
from hashlib import sha256
from pathlib import Path

from flywheel import files
from flywheel.aidlc._format import SEPARATOR, Block, closing, conflict_markers
from flywheel.aidlc._integrity import broken_forks, parse_count
from flywheel.aidlc._registry import REGISTRY
from flywheel.aidlc._trails import Shard, workspace_of
from flywheel.aidlc._writer import locked, now, own_shard, row
from flywheel.errors import Refusal, UsageError

SLUG = re.compile("[a-z][a-z0-9-]{0,63}")
_ONLY_IN_MAIN = ("unit", "swarm", "bolt", "worktree", "document")
_REVIEW_RECORD = re.compile(r"\.aidlc-(?:reviews|engine/reviews)(?:/\w[\w.-]*)+")


def fork(path: Path, slug: str, worktree: Path) -> Path:
    """Record the fork in the shard, copy the shard to `worktree`, and return the copy."""
    path, copy = _places(path, slug, worktree)
    with locked(path) as file:
        known = {block.text for block in file.read().blocks}
        if copy.exists() and not known.issuperset(b.text for b in Shard.read(copy).blocks):
            fix = "bring them back with `flywheel aidlc merge`, or delete that file"
            raise Refusal("fork", f"{copy} holds rows that {path} lacks", fix=fix)
        copy.parent.mkdir(parents=True, exist_ok=True)
        file.write("")  # so that the boundary falls between blocks
        data = file.read().data
        pin = {"Source Audit Hash": sha256(data).hexdigest(), "Fork Boundary": str(len(data))}
        forked = row("AUDIT_FORKED", now(), {"Bolt slug": slug, **pin})
        file.write(forked)
        files.replace(copy, data + forked.encode(), durable=True)
    return copy


def merge(path: Path, slug: str, worktree: Path) -> int | None:
    """Append what the copy has gained. Returns how many blocks, or None if that was done before."""
    path, copy = _places(path, slug, worktree)
    with locked(path) as file:
        main = file.read()
        forked = _last_fork(main, slug)
        pin = {key: forked.get(key) for key in ("Source Audit Hash", "Fork Boundary")}
        merged = [
            parse_count(block.get("Entries Merged"))
            for block in main.blocks
            if block.event == "AUDIT_MERGED" and all(block.get(k) == v for k, v in pin.items())
        ]
        if merged and not copy.exists():
            return None
        delta = _delta(main, forked, copy)[max(sum(merged), 0) :]
        if merged and not delta:
            return None
        for block in delta:
            _check(block)
        for record, data in _review_records(delta, copy, path).items():
            files.replace(record, data, durable=True)
        fields = {"Bolt slug": slug, "Entries Merged": str(len(delta)), **pin}
        receipt = row("AUDIT_MERGED", now(), fields | {"Fork Timestamp": forked.timestamp})
        file.write("".join(block.text[1:] + SEPARATOR for block in delta) + receipt)
    return len(delta)


def _places(path: Path, slug: str, worktree: Path) -> tuple[Path, Path]:
    """The shard, and its copy: `worktree` if that names a file, else the same place in it."""
    if not SLUG.fullmatch(slug):
        fix = "use a lower-case letter, then up to 63 of a-z, 0-9 and -"
        raise UsageError(f"{slug!r} is not a Bolt slug", fix=fix)
    if not (path := own_shard(path)).exists():
        raise UsageError(f"{path} does not exist", fix="name a shard, or append to this one first")
    real = path.resolve()
    if worktree.suffix == ".md":
        copy = worktree
    elif workspace := workspace_of(real):
        copy = worktree / real.relative_to(workspace.parent)
    else:
        copy = worktree / "audit" / real.name
    if copy.resolve() == real:
        raise UsageError(f"{copy} is the shard itself", fix="name the Bolt's worktree")
    return path, copy


def _last_fork(shard: Shard, slug: str) -> Block:
    for block in reversed(shard.blocks):
        if block.event == "AUDIT_FORKED" and block.get("Bolt slug") == slug:
            return block
    raise Refusal("fork", f"{shard.path} has no fork of {slug}", fix="check the slug and the paths")


def _delta(main: Shard, forked: Block, path: Path) -> list[Block]:
    if not path.exists():
        raise Refusal("fork", f"{path} does not exist", fix="name the worktree that was forked to")
    copy = Shard.read(path)
    theirs = _last_fork(copy, forked.get("Bolt slug"))
    if theirs.fields != forked.fields:
        problem = f"{path} is not from the latest fork of that Bolt"
        raise Refusal("fork", problem, fix="name the worktree of the latest")
    for shard in (main, copy):
        if broken_forks(shard.data, [forked]) and broken_forks(shard.as_written, [forked]):
            problem = f"{shard.path} was changed before the point of the fork"
            raise Refusal("fork-hash", problem, fix="restore that part from git")
    if closing(copy.text[-100:]).strip():
        problem = f"{path} ends in the middle of a block"
        raise Refusal("delta", problem, fix="let its writer finish, or delete the torn block")
    return [block for block in copy.blocks if block.line > theirs.line]


def _check(block: Block) -> None:
    kind = REGISTRY.get(block.event or "")
    if block.keys.count("Event") > 1 or block.keys.count("Timestamp") > 1:
        problem = "the block repeats Event or Timestamp"
    elif any(conflict_markers(block.text)) or re.search("[\r\u2028\u2029]", block.text):
        problem = "the block holds a conflict marker or a stray line break"
    elif block.event and not kind:
        problem = f"{block.event} is not an AI-DLC event"
    elif kind and (kind.human or kind.category in _ONLY_IN_MAIN):
        problem = f"{block.event} cannot come from a worktree"
    else:
        return
    fix = "find out who wrote it, delete it from the copy, and merge again"
    raise Refusal("delta", f"{block.file}:{block.line}: {problem}", fix=fix)


def _review_records(delta: list[Block], copy: Path, main: Path) -> dict[Path, bytes]:
    """The records that the delta's reviews name, by where they belong in the main intent."""
    theirs, ours = (shard.resolve().parent.parent for shard in (copy, main))
    records = {}
    for block in delta:
        if block.event != "REVIEW_COMPLETED" or not (name := block.get("Review Record")):
            continue
        source, target = theirs / name, ours / name
        if not _REVIEW_RECORD.fullmatch(name) or any(p.resolve() != p for p in (source, target)):
            problem = "lies outside the intent's reviews"
        elif not source.is_file():
            problem = "is missing"
        elif _digest(data := source.read_bytes()) != block.get("Review Record Digest"):
            problem = "does not have the digest that the review recorded"
        elif target.exists() and target.read_bytes() != data:
            problem = f"differs from {target}"
        else:
            records[target] = data
            continue
        problem = f"{block.file}:{block.line}: the review record {name} {problem}"
        raise Refusal("review-record", problem, fix="restore the record, or review again")
    return records


def _digest(data: bytes) -> str:
    return f"sha256:{sha256(data).hexdigest()}"
