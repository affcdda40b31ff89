"""Reading an agent's recorded output, with no factory."""

import time
from collections.abc import Iterable, Iterator

from flywheel import streams
from flywheel.ledger import Event


def replay(
    stream: bytes | Iterable[bytes],
    adapter: str,
    *,
    workdir: str = "",
    rc: int | None = 0,
    now_ns: int | None = None,
) -> Iterator[Event]:
    """The ledger events that an agent's stdout yields. The last is always `finished`.

    `stream` is all of it, or chunks of any size, as from a file opened in binary mode. `workdir`
    is where the agent ran, `rc` its exit status and `now_ns` when it ended. Raises `FlywheelError`
    for an unknown adapter, but never for what the stream holds.
    """
    name = streams.adapter(adapter).name
    context = streams.Context(task="replay", attempt="r1", adapter=name, workdir=workdir)
    ending = streams.Ending(rc=rc, now=time.time_ns() if now_ns is None else now_ns)
    return streams.replay([stream] if isinstance(stream, bytes) else stream, context, ending)
