"""Hiding secrets in text that is kept or shown."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

MASK = "[masked]"

_SHORTEST = 8  # anything shorter would be found in ordinary text
_LONGEST = 1 << 16
_SECRET_NAME = re.compile(
    r"SECRET|PASSWORD|PASSWD|PASSPHRASE|(?:TOKEN|APIKEY)(?:_|$)|_PWD$"
    r"|(?:^|_)(?:KEY|PASS|PAT|AUTH|CREDENTIALS?|COOKIE|DSN|WEBHOOK)(?:_|$)"
)
_ABOUT_A_SECRET = re.compile(
    r"_(?:FILE|PATH|DIR|SOCK|NAME|USER|USERNAME|HOST|TYPE|MODE|METHOD)$|^GIT_CONFIG_KEY_"
)
_URL_PASSWORD = r"://[^\s/:@]*+:(?P<password>[^\s/@]++)@"
# Each starts with a literal, which keeps the search fast, and none can backtrack far.
SHAPES = (
    r"sk-(?:ant|proj|svcacct|or)-[\w-]{16,}",
    r"sk-(?<![A-Za-z0-9]sk-)[A-Za-z0-9]{20,}",
    r"sk_(?:live|test)_\w{16,}",
    r"rk_live_\w{16,}",
    r"gh[pousr]_[A-Za-z0-9]{20,}",
    r"github_pat_\w{20,}",
    r"glpat-[\w-]{20,}",
    r"xox[abeprs]-[\w-]{10,}",
    r"A[KS]IA[A-Z0-9]{16}",
    r"AIza[\w-]{35}",
    r"npm_[A-Za-z0-9]{36}",
    r"pypi-AgE[\w-]{20,}",
    r"hf_[A-Za-z0-9]{30,}",
    r"eyJ(?<![\w-]eyJ)[\w-]{8,}+\.eyJ[\w-]++\.[\w-]*",
    r"Bearer (?P<bearer>[\w.~+/=-]{20,})",
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:(?:\s|\\[rn])*+[A-Za-z0-9+/=]{4,}+)*+",
    _URL_PASSWORD,
)


class Mask:
    """Replaces well-known token shapes, and the values of secret-looking variables."""

    def __init__(self, environment: Mapping[str, str] = os.environ) -> None:
        self._secret = _pattern(tuple(environment.items()))

    def __call__(self, text: str) -> str:
        return self._secret.sub(_hidden, text)

    def sparing(self, text: str, spared: Iterable[str]) -> str:
        """Mask `text`, but not where it quotes one of `spared`, such as a gate or a path."""
        at_risk = sorted((word for word in spared if self(word) != word), key=len, reverse=True)
        parts = re.split(f"({'|'.join(map(re.escape, at_risk))})", text) if at_risk else [text]
        parts[::2] = map(self, parts[::2])
        return "".join(parts)

    def stream(self, chunks: Iterable[str]) -> Iterator[str]:
        """Mask a text of any length in bounded memory, however its chunks fall."""
        held = ""
        for chunk in chunks:
            held += chunk
            done, safe = 0, len(held) - _LONGEST
            for match in self._secret.finditer(held):
                if match.start() >= safe:
                    break
                yield held[done : match.start()] + _hidden(match)
                done = match.end()
            cut = max(done, safe)
            yield held[done:cut]
            held = held[cut:]
        yield self(held)


@lru_cache(1)
def _pattern(variables: tuple[tuple[str, str], ...]) -> re.Pattern[str]:
    values = sorted(set(_secrets(dict(variables))), key=len, reverse=True)
    return re.compile("|".join((*map(re.escape, values), *SHAPES)), re.ASCII)


def _hidden(match: re.Match[str]) -> str:
    """A shape with a group hides only that."""
    start, end = match.span(match.lastgroup or 0)
    return match.string[match.start() : start] + MASK + match.string[end : match.end()]


def _secrets(environment: Mapping[str, str]) -> Iterator[str]:
    for name, value in environment.items():
        found = re.findall(_URL_PASSWORD, value)
        if _SECRET_NAME.search(name.upper()) and not _ABOUT_A_SECRET.search(name.upper()):
            if not (os.path.isabs(value) and os.path.exists(value)):
                found += map(str.strip, value.splitlines())
        yield from (secret for secret in found if len(secret) >= _SHORTEST)
