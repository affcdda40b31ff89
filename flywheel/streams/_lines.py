"""Bytes in, lines out, however the chunks fall."""

LINE_LIMIT = 64 << 20


class LineSplitter:
    """Splits on LF alone. A line of `limit` bytes or more is not stored, and comes out as None."""

    def __init__(self, limit: int = LINE_LIMIT) -> None:
        self._limit = limit
        self._head = bytearray()
        self._size = 0  # keeps counting after we stop storing

    def feed(self, chunk: bytes) -> list[bytes | None]:
        lines: list[bytes | None] = []
        start = 0
        # `find` is memchr, several times faster than `split` on lines as long as agents write.
        while (end := chunk.find(b"\n", start)) >= 0:
            if self._size or end - start >= self._limit:
                self._keep(memoryview(chunk)[start:end])
                lines.append(self._take())
            else:
                lines.append(chunk[start:end])
            start = end + 1
        self._keep(memoryview(chunk)[start:])
        return lines

    def close(self) -> list[bytes | None]:
        """The last line, if it had no LF."""
        return [self._take()] if self._size else []

    def _keep(self, part: memoryview) -> None:
        self._size += len(part)
        if self._size < self._limit:
            self._head += part
        else:
            self._head.clear()

    def _take(self) -> bytes | None:
        line = bytes(self._head) if self._size < self._limit else None
        self._head.clear()
        self._size = 0
        return line
