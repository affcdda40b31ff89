"""A large map that is cached in parts, so that a start decodes only the parts that it asks for."""

from zlib import crc32

import msgspec

_SHELVES = 256

_decode = msgspec.msgpack.Decoder(dict[str, bytearray]).decode


class Shelves(msgspec.Struct):
    """Each key is either in `_open`, or encoded on its shelf in `_closed`."""

    _open: dict[str, bytearray] = {}
    _closed: dict[int, memoryview] = {}
    _size: int = 0

    def __len__(self) -> int:
        return self._size

    def get(self, key: str) -> bytearray | None:
        if self._closed and key not in self._open:
            self._open_shelf(_shelf_of(key))
        return self._open.get(key)

    def at(self, key: str) -> bytearray:
        """The key's value, to change in place. It starts empty."""
        if (value := self._open.get(key)) is None and (value := self.get(key)) is None:
            value = self._open[key] = bytearray()
            self._size += 1
        return value

    def discard(self, key: str) -> None:
        if self.get(key) is not None:
            del self._open[key]
            self._size -= 1

    def everything(self) -> dict[str, bytearray]:
        for shelf in list(self._closed):
            self._open_shelf(shelf)
        return self._open

    def packed(self) -> "Shelves":
        """The same map with every shelf closed, for the cache."""
        parts: dict[int, dict[str, bytearray]] = {}
        for key, value in self._open.items():
            parts.setdefault(_shelf_of(key), {})[key] = value
        fresh = {shelf: memoryview(msgspec.msgpack.encode(part)) for shelf, part in parts.items()}
        return Shelves({}, self._closed | fresh, self._size)

    def detach(self) -> None:
        """Stop leaning on the cache's mapped file, which someone might overwrite in time."""
        self._closed = {shelf: memoryview(bytes(data)) for shelf, data in self._closed.items()}

    def _open_shelf(self, shelf: int) -> None:
        if data := self._closed.pop(shelf, None):
            self._open |= _decode(data)


def _shelf_of(key: str) -> int:
    return crc32(key.encode()) % _SHELVES
