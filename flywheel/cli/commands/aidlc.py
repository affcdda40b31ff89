"""Read, check and write AI-DLC audit trails, or export the ledger as one.

PATH is a shard, or a folder above shards. Only `export` needs a flywheel ledger.

  events PATH                              the blocks, filtered
  timeline PATH                            phases, stages, gates and units
  verify PATH                              exit 6 on a failure, 8 if inconclusive
  append PATH EVENT [--field KEY=VALUE]    one event that bears no authority
  append-batch PATH FILE                   JSON entries, all or none; - is stdin
  append-raw PATH HEADING BODY             a note
  fork PATH --slug SLUG --worktree DIR     copy a shard to a Bolt's worktree
  merge PATH --slug SLUG --worktree DIR    bring back what the copy has gained
  seal PATH                                make later edits and cuts fail `verify`
  export --out DIR [--goal GOAL]           the ledger as shards
  registry                                 the known events and their fields

Example:
  flywheel aidlc verify aidlc/
  flywheel aidlc events aidlc/ --event 'GATE_*' --since 2026-07-22
"""

import argparse
from collections.abc import Callable
from pathlib import Path

from flywheel.cli._output import show, show_json
from flywheel.errors import UsageError

GROUP = "Ledger"

# flag -> its placeholder and its help
_FLAGS = {
    "event": ("NAME", "events: of this name or glob, or NOTE; repeatable"),
    "field": ("KEY=VALUE", "append: a field; events: with this field; repeatable"),
    "category": ("NAME", "events: of this category of the registry"),
    "stage": ("SLUG", "events: of this stage"),
    "unit": ("NAME", "events: of this unit or Bolt"),
    "since": ("TIME", "events: at or after this time (UTC unless it says otherwise)"),
    "until": ("TIME", "events: at or before this time"),
    "slug": ("SLUG", "fork, merge: the Bolt"),
    "worktree": ("DIR", "fork, merge: the Bolt's worktree, or the copy itself (a .md file)"),
    "out": ("DIR", "export: where to write, outside any intent"),
    "goal": ("GOAL", "export: only this goal"),
}


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", choices=_ACTIONS, metavar="ACTION", help="one of the above")
    add("operands", nargs="*", metavar="OPERAND", help="as above")
    for flag, (metavar, text) in _FLAGS.items():
        if text.endswith("repeatable"):
            add(f"--{flag}", action="append", default=[], metavar=metavar, help=text)
        else:
            add(f"--{flag}", default="", metavar=metavar, help=text)
    add("--json", action="store_true", help="print JSON: one object a line for lists")


def run(args: argparse.Namespace) -> int:
    act, operands, needed, optional = _ACTIONS[args.action]
    for flag in _FLAGS:
        if getattr(args, flag) and flag not in (needed + " " + optional).split():
            raise UsageError(f"{args.action} takes no --{flag}", fix="see `flywheel aidlc --help`")
    flags = needed.split()
    if len(args.operands) != len(operands.split()) or not all(getattr(args, f) for f in flags):
        usage = [args.action, *operands.split(), *(f"--{f} {_FLAGS[f][0]}" for f in flags)]
        raise UsageError("wrong arguments", fix=f"flywheel aidlc {' '.join(usage)}")
    if operands:
        return act(args, Path(args.dir, args.operands[0]), *args.operands[1:]) or 0
    return act(args) or 0


def _print(args: argparse.Namespace, document: object, text: str) -> None:
    if args.json:
        show_json(document, indent=-1)
    else:
        show(text)


def _fields(args: argparse.Namespace) -> dict[str, str]:
    fields = {}
    for key, equals, value in (field.partition("=") for field in args.field):
        if not equals or key in fields:
            raise UsageError(f"bad --field {key!r}", fix="give each once, as --field KEY=VALUE")
        fields[key] = value
    return fields


def _events(args: argparse.Namespace, path: Path) -> None:
    from flywheel import aidlc
    from flywheel.views.aidlc import block_document, block_line

    filters = {key: getattr(args, key) for key in ("category", "stage", "unit", "since", "until")}
    for block in aidlc.events(path, names=args.event, fields=_fields(args), **filters):
        if args.json:
            show_json(block_document(block), indent=-1)
        else:
            show(block_line(block))


def _timeline(args: argparse.Namespace, path: Path) -> None:
    from flywheel import aidlc
    from flywheel.views.aidlc import span_line

    for folder, spans in aidlc.timeline(path):
        if not args.json:
            show(f"{folder}:")
        for span in spans:
            _print(args, span, span_line(span))


def _verify(args: argparse.Namespace, path: Path) -> int:
    from msgspec.structs import asdict

    from flywheel import aidlc
    from flywheel.views.aidlc import report_lines

    report = aidlc.verify(path)
    _print(args, {"verdict": report.verdict} | asdict(report), "\n".join(report_lines(report)))
    return report.exit_code


def _append(args: argparse.Namespace, path: Path, event: str) -> None:
    from flywheel import aidlc

    _appended(args, aidlc.append(path, [aidlc.Entry(event, _fields(args))]), 1)


def _append_batch(args: argparse.Namespace, path: Path, file: str) -> None:
    from flywheel import aidlc
    from flywheel.cli._input import read_batch

    entries = aidlc.parse_batch(read_batch(file, args.dir))
    _appended(args, aidlc.append(path, entries), len(entries))


def _append_raw(args: argparse.Namespace, path: Path, heading: str, body: str) -> None:
    from flywheel import aidlc

    _appended(args, aidlc.append_note(path, heading, body), 1)


def _appended(args: argparse.Namespace, shard: Path, count: int) -> None:
    _print(args, {"file": str(shard), "appended": count}, f"appended {count} block(s) to {shard}")


def _fork(args: argparse.Namespace, path: Path) -> None:
    from flywheel import aidlc

    copy = aidlc.fork(path, args.slug, Path(args.dir, args.worktree))
    _print(args, {"file": str(copy)}, f"forked {args.slug} to {copy}")


def _merge(args: argparse.Namespace, path: Path) -> None:
    from flywheel import aidlc

    count = aidlc.merge(path, args.slug, Path(args.dir, args.worktree))
    text = "was merged already" if count is None else f"merged, with {count} block(s)"
    _print(args, {"merged": count or 0, "already": count is None}, f"{args.slug} {text}")


def _seal(args: argparse.Namespace, path: Path) -> None:
    from flywheel import aidlc

    for shard, seal in aidlc.seal(path).items():
        document = {"file": str(shard), "bytes": seal.bytes, "seal": seal.id}
        _print(args, document, f"sealed {seal.bytes} bytes of {shard}: {seal.id}")


def _export(args: argparse.Namespace) -> None:
    from flywheel import aidlc
    from flywheel.paths import Paths

    written = aidlc.export(Paths.find(args.dir).home, Path(args.dir, args.out), goal=args.goal)
    for shard, count in written.items():
        _print(args, {"file": str(shard), "blocks": count}, f"wrote {count} block(s) to {shard}")


def _registry(args: argparse.Namespace) -> None:
    from flywheel import aidlc
    from flywheel.views.aidlc import type_line

    for kind in aidlc.REGISTRY.values():
        _print(args, kind._asdict(), type_line(kind))


# action -> its function, its operands, the flags that it needs, and those that it may have
_ACTIONS: dict[str, tuple[Callable[..., int | None], str, str, str]] = {
    "events": (_events, "PATH", "", "event field category stage unit since until"),
    "timeline": (_timeline, "PATH", "", ""),
    "verify": (_verify, "PATH", "", ""),
    "append": (_append, "PATH EVENT", "", "field"),
    "append-batch": (_append_batch, "PATH FILE", "", ""),
    "append-raw": (_append_raw, "PATH HEADING BODY", "", ""),
    "fork": (_fork, "PATH", "slug worktree", ""),
    "merge": (_merge, "PATH", "slug worktree", ""),
    "seal": (_seal, "PATH", "", ""),
    "export": (_export, "", "out", "goal"),
    "registry": (_registry, "", "", ""),
}
