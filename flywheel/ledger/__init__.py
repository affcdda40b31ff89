from flywheel.ledger._events import Event, Header, Tokens
from flywheel.ledger._time import SECOND, format_ts, parse_ts

__all__ = ["SECOND", "Event", "Header", "Tokens", "format_ts", "parse_ts"]
