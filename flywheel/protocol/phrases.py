"""Fitting lists, and other people's words, into a message."""

_LONGEST_TEXT = 2000


def some(names: tuple[str, ...] | list[str], most: int = 8) -> str:
    """A list for a message, however long it is."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def flat(text: str) -> str:
    """Another's words on one line of bounded length, so that they cannot start a line of ours."""
    line = " ".join(
        "".join(c if c.isprintable() else " " for c in text[: 4 * _LONGEST_TEXT]).split()
    )
    return line if len(line) <= _LONGEST_TEXT else f"{line[:_LONGEST_TEXT]}…"
