"""What a user may append to a shard: nothing that bears authority, or could pose as it."""

import re
from difflib import get_close_matches

import msgspec

from flywheel.aidlc import _format
from flywheel.aidlc._registry import REGISTRY
from flywheel.errors import Refusal, UsageError


class Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    event: str
    fields: dict[str, str] = {}


def parse_batch(text: str) -> list[Entry]:
    """A JSON array or JSON lines of entries, whose `event` may go by AI-DLC's name, `eventType`."""
    text = text.strip()
    try:
        if text.startswith("["):
            objects = msgspec.json.decode(text, type=list[dict[str, object]])
        else:
            objects = msgspec.json.Decoder(dict[str, object]).decode_lines(text)
        renamed = [{"event" if k == "eventType" else k: v for k, v in o.items()} for o in objects]
        if entries := msgspec.convert(renamed, list[Entry]):
            return entries
        problem = "it is empty"
    except (msgspec.DecodeError, RecursionError) as error:
        problem = str(error)
    fix = 'give one {"event": "NAME", "fields": {"Key": "value"}} a line, or an array of them'
    raise UsageError(f"the batch cannot be read: {problem}", fix=fix)


def checked_fields(entry: Entry) -> dict[str, str]:
    if entry.event not in REGISTRY:
        meant = get_close_matches(entry.event.upper(), REGISTRY, n=1)
        fix = f"did you mean {meant[0]}?" if meant else "`flywheel aidlc registry` lists them"
        raise Refusal("unknown-event", f"{entry.event!r} is not an AI-DLC event", fix=fix)
    if REGISTRY[entry.event].authority:
        problem = f"{entry.event} bears authority, so only the AI-DLC tool that owns it writes it"
        raise Refusal("authority", problem, fix="take that step in AI-DLC, or use `append-raw`")
    for key in entry.fields:
        if not re.fullmatch(_format.KEY, key) or key.strip().lower() == "event":
            fix = "use a letter, then letters, digits, spaces or ._()/-, and not `Event`"
            raise Refusal("field-name", f"{key!r} cannot name a field", fix=fix)
    _require_text(*entry.fields.values())
    return {key: value for key, value in entry.fields.items() if key != "Timestamp"}


def checked_note(heading: str, body: str) -> str:
    """The body as it is to be written."""
    _require_text(heading, body)
    if not heading.strip() or re.search("[\x00-\x1f\x7f-\x9f\u2028\u2029]", heading):
        raise Refusal("forgery", "a heading is one line of text", fix="move the rest to the body")
    body = _format.LINE_BREAK.sub("\n", body).replace("\\n", "\n")
    for named in re.findall(r"(?im)^[\s-]{0,9}\*\*Event\*\*:\W*(\w+)", body):
        if named.upper() in REGISTRY:
            fix = "drop that line, or write the event with `flywheel aidlc append`"
            raise Refusal("forgery", f"a note cannot pose as {named}", fix=fix)
    if re.search(r"(?m)^---[ \t]*$", body) or any(_format.conflict_markers("\n" + body)):
        problem = "a line of the body would end the block, or read as a conflict marker"
        raise Refusal("forgery", problem, fix="indent that line")
    return body


def _require_text(*texts: str) -> None:
    if any(re.search("[\ud800-\udfff]", text) for text in texts):
        raise UsageError("an argument is not valid UTF-8", fix="convert it with iconv")
