"""Whether the files that a stage was completed on are still the same."""

import glob
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

import msgspec

from flywheel.aidlc._findings import Finding, warning
from flywheel.aidlc._stages import moves
from flywheel.aidlc._trails import Trail, workspace_of

_PHASES = ("initialization", "ideation", "inception", "construction", "operation")


class _Artifact(msgspec.Struct, rename="camel"):
    artifact: str
    producer: str
    instance_count: int
    present_count: int
    structure_hash: str
    content_hash: str


class _Basis(msgspec.Struct):
    inputs: list[_Artifact]
    outputs: list[_Artifact]


def validation_bases(trail: Trail) -> Iterator[Finding]:
    workspace = workspace_of(trail.folder)
    for move in {move.stage: move for move in moves(trail)}.values():
        if move.after != "completed" or not (text := move.block.get("Validation Basis")):
            continue
        try:
            document = msgspec.json.decode(text, type=dict[str, object])
            if document.get("schema") != 3:
                continue  # AI-DLC does not track the earlier ones either
            basis = msgspec.convert(document, _Basis)
        except (msgspec.DecodeError, RecursionError) as error:
            yield warning("basis", f"the Validation Basis cannot be read: {error}", move.block)
            continue
        if not workspace:
            message = "a Validation Basis cannot be checked outside its project"
            yield warning("basis", message, move.block)
            continue
        for artifact in (*basis.inputs, *basis.outputs):
            if how := _change(artifact, workspace.parent, trail.folder.resolve().parent):
                message = f"{artifact.artifact} {how} since {move.stage} was completed"
                yield warning("basis", message, move.block)


def _change(artifact: _Artifact, root: Path, record: Path) -> str:
    """A receipt holds only digests of its paths, so they are looked for where AI-DLC puts them."""
    name, stage = f"{artifact.artifact}.md", artifact.producer
    if "/" in name + stage or stage in ("", ".", "..") or not artifact.instance_count:
        return ""
    for path in (record / phase / stage / name for phase in _PHASES):
        shape = {"path": path.relative_to(root).as_posix(), "unit": None, "unitKind": None}
        if _digest([shape]) == artifact.structure_hash:
            return "" if _matches(artifact, root, [path]) else "has changed"
    of_units = record.glob(f"construction/*/{glob.escape(stage)}/{glob.escape(name)}")
    paths = sorted(of_units) or sorted(record.parents[1].glob(f"codekb/*/{glob.escape(name)}"))
    if paths and _matches(artifact, root, paths):
        return ""
    if paths and artifact.instance_count == artifact.present_count:
        return "has changed"
    return "cannot be matched to its files, and may have changed"


def _matches(artifact: _Artifact, root: Path, paths: list[Path]) -> bool:
    hashes = {
        path.relative_to(root).as_posix(): path.is_file() and sha256(path.read_bytes()).hexdigest()
        for path in paths
    }
    # The format leaves open whether a file's own digest has the prefix that the others have.
    return artifact.content_hash in (
        _digest(
            [
                {"path": path, "present": bool(own), "sha256": prefix + own if own else None}
                for path, own in hashes.items()
            ]
        )
        for prefix in ("", "sha256:")
    )


def _digest(value: object) -> str:
    return "sha256:" + sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
