"""List and record learnings, and triage signals with them.

With no action, lists the learnings and the signals that wait for one.

Examples:
  flywheel feedback add --task parser --severity P2 --title 'Needs git tag' \\
      --observed 'denied `git tag --list`' --evidence runs/parser.r1.jsonl \\
      --ask 'allow it' --signals permission-denied --scope project
  flywheel feedback dismiss L-01 --reason 'fixed in the config'
  flywheel feedback export --out feedback.md
"""

import argparse
from pathlib import Path

from flywheel.cli._output import complain, show, show_json, show_result
from flywheel.cli._session import in_factory
from flywheel.errors import UsageError

GROUP = "Review"

_OF_A_LEARNING = ("task", "severity", "title", "observed", "evidence", "ask")
# action -> (what it needs, what else it takes)
_FLAGS = {
    "list": ((), ("json",)),
    "add": (_OF_A_LEARNING, ("signals", "scope", "session", "json")),
    "dismiss": (("id", "reason"), ("session",)),
    "regen": ((), ()),
    "export": ((), ("out", "json")),
    "submit": ((), ("yes",)),
}


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", nargs="?", default="list", choices=_FLAGS)
    add("id", nargs="?", metavar="L-NN", help="dismiss: the learning")
    add("--task", help="add: the unit that it comes from")
    add("--severity", choices=("P0", "P1", "P2"), help="add")
    add("--title", help="add")
    add("--observed", help="add: what happened")
    add("--evidence", help="add: where to see it")
    add("--ask", help="add: what should change")
    add("--signals", default="", metavar="A,B", help="add: the unit's signals that it triages")
    add("--scope", choices=("flywheel", "project"), help="add: what it is about (flywheel)")
    add("--reason", "--note", help="dismiss: why")
    add("--session", default="", help="who you are (default: $FLYWHEEL_SESSION)")
    add("--out", type=Path, metavar="FILE", help="export: write here, not to stdout")
    add("--yes", action="store_true", help="submit: really send it to feedback.upstream")
    add("--json", action="store_true", help="print the result as JSON")


def run(args: argparse.Namespace) -> int:
    needed, optional = _FLAGS[args.action]
    given = {key for key, value in vars(args).items() if value and str(value).strip()}
    if missing := [key for key in needed if key not in given]:
        raise UsageError(f"{args.action} needs {_spelt(missing)}", fix="see its --help")
    if extra := sorted(given - {"action", "dir", "verbose", *needed, *optional}):
        raise UsageError(f"{args.action} does not take {_spelt(extra)}", fix="see its --help")
    actions = {
        "list": _list,
        "add": _add,
        "dismiss": _dismiss,
        "regen": _regen,
        "export": _export,
        "submit": _submit,
    }
    actions[args.action](args)
    return 0


def _spelt(keys: list[str]) -> str:
    return ", ".join("a learning's id" if key == "id" else f"--{key}" for key in keys)


def _list(args: argparse.Namespace) -> None:
    from flywheel.ledger import Reader
    from flywheel.paths import Paths
    from flywheel.protocol.learnings import learnings, untriaged_signals
    from flywheel.views.text import one_line

    state = Reader(Paths.find(args.dir).home).state
    known, signals = learnings(state), untriaged_signals(state)
    if args.json:
        show_json({"learnings": known, "untriaged": signals})
        return
    for it in known:
        closed = f" (dismissed: {it.reason})" if it.dismissed else ""
        show(one_line(f"{it.id} {it.severity} {it.scope} {it.task}: {it.title}{closed}"))
    if not known:
        show("no learnings")
    show(f"untriaged signals: {len(signals)}")
    for signal in signals:
        show(f"  {signal.task} {signal.signal}")


def _add(args: argparse.Namespace) -> None:
    from flywheel.factory.feedback import add
    from flywheel.ledger import Event

    event = Event(
        kind="learning",
        session=args.session,
        scope=args.scope or "",
        signals=tuple(args.signals.replace(",", " ").split()),
        **{key: getattr(args, key) for key in _OF_A_LEARNING},
    )
    learning = in_factory(args, lambda factory: add(factory, event))
    show_result(args, learning, f"{learning.id} {learning.severity} {learning.title}")


def _dismiss(args: argparse.Namespace) -> None:
    from flywheel.factory.feedback import dismiss

    in_factory(args, lambda factory: dismiss(factory, args.id, args.reason))
    show(f"{args.id} dismissed")


def _regen(args: argparse.Namespace) -> None:
    from flywheel.factory.feedback import regenerate

    show(f"wrote {in_factory(args, regenerate)}")


def _submit(args: argparse.Namespace) -> None:
    from flywheel.factory.feedback import submit

    url = in_factory(args, lambda factory: submit(factory, consent=args.yes))
    show(f"submitted {url}" if url else "there is nothing to submit")


def _export(args: argparse.Namespace) -> None:
    from flywheel.factory.feedback import report
    from flywheel.ledger import Reader
    from flywheel.paths import Paths

    paths = Paths.find(args.dir)
    made = report(paths, Reader(paths.home).state)
    if args.out:
        args.out.write_text(made.text, encoding="utf-8")
    if args.json:
        show_json(made)
    else:
        show(f"wrote {args.out}" if args.out else made.text.rstrip())
        complain(f"learnings: {len(made.ids)} exported, {made.kept_local} kept local")
