"""One repository on GitHub: its pull requests, checks and issues, through `gh api`."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from flywheel.errors import FlywheelError
from flywheel.repo._gh import Gh
from flywheel.repo._retry import patiently

T = TypeVar("T")

_PAGE = 100
_NAME = r"\w[\w.-]*"
_LOCATION = re.compile(
    rf"(?:(?:\w+://)?(?:[^@/]+@)?(?P<host>{_NAME})(?::\d+/|:/?|/))?"
    rf"(?P<slug>{_NAME}/(?!\.\.?(?:/|$))[\w.-]+?)(?:\.git)?(?:/issues/\d+)?/?",
    re.ASCII,
)


class Branch(Struct):
    ref: str
    sha: str


class Pull(Struct):
    number: int
    html_url: str
    state: str
    head: Branch
    base: Branch
    title: str = ""
    merged_at: str | None = None
    merge_commit_sha: str | None = None


class Issue(Struct):
    number: int
    title: str
    url: str
    body: str | None = None


class Check(NamedTuple):
    name: str
    outcome: Literal["pending", "success", "skipped", "failure"]


class _Run(Struct):
    name: str
    status: str
    conclusion: str | None = None

    def as_check(self) -> Check:
        if self.status != "completed":
            return Check(self.name, "pending")
        if self.conclusion in ("skipped", "neutral"):
            return Check(self.name, "skipped")
        return Check(self.name, "success" if self.conclusion == "success" else "failure")


class _Status(Struct):
    context: str
    state: str

    def as_check(self) -> Check:
        if self.state == "pending":
            return Check(self.context, "pending")
        return Check(self.context, "success" if self.state == "success" else "failure")


class _Merged(Struct):
    sha: str


async def read_issue(gh: Gh, number: int, repo: str = "") -> Issue:
    """With no `repo`, gh picks it from the directory's remotes."""
    where = [f"--repo={repo}"] if repo else []
    return _decode(
        await gh.run("issue", "view", str(number), "--json", "number,title,body,url", *where), Issue
    )


@dataclass(frozen=True)
class GitHub:
    gh: Gh
    slug: str  # OWNER/REPO
    host: str = ""  # by default, the one that gh is logged in to

    @classmethod
    def at(cls, gh: Gh, location: str) -> "GitHub | None":
        """From `[HOST/]OWNER/REPO`, a remote's URL or an issue's; None if it is none of these."""
        if not (match := _LOCATION.fullmatch(location)):
            return None
        host = match["host"] or ""
        is_ssh_alias = "." not in host or host.startswith("github.com-")
        return cls(gh, match["slug"], "" if is_ssh_alias else host)

    async def pulls_from(self, branch: str) -> list[Pull]:
        """The branch's pull requests in any state, the newest first."""
        owner = self.slug.partition("/")[0]
        return await self._pulls(state="all", head=f"{owner}:{branch}")

    async def latest_merged(self, base: str, count: int) -> list[Pull]:
        closed = await self._pulls(state="closed", base=base, sort="updated", direction="desc")
        merged = [pull for pull in closed if pull.merged_at]
        return sorted(merged, key=lambda pull: pull.merged_at or "", reverse=True)[:count]

    async def pull(self, number: int) -> Pull:
        return _decode(await self.gh.run(*self._api(f"pulls/{number}")), Pull)

    async def open_pull(self, branch: str, base: str, *, title: str, body: str) -> Pull:
        """The branch's open pull request into `base`, made now if there is none."""

        async def find_or_make() -> Pull:
            for pull in await self.pulls_from(branch):
                if pull.state == "open" and pull.base.ref == base:
                    return pull
            made = await self._send("POST", "pulls", head=branch, base=base, title=title, body=body)
            return _decode(made, Pull)

        return await patiently(find_or_make)

    async def squash(self, number: int, head: str, *, title: str, message: str) -> str:
        """Merge the pull request if its head is still `head`. Returns the commit that made."""

        async def merge_unless_merged() -> str:
            if (pull := await self.pull(number)).merged_at and pull.merge_commit_sha:
                return pull.merge_commit_sha
            merged = await self._send(
                "PUT",
                f"pulls/{number}/merge",
                merge_method="squash",
                sha=head,
                commit_title=title,
                commit_message=message,
            )
            return _decode(merged, _Merged).sha

        return await patiently(merge_unless_merged)

    async def close_issue(self, number: int) -> None:
        await patiently(lambda: self._send("PATCH", f"issues/{number}", state="closed"))

    async def check_runs(self, commit: str) -> list[Check]:
        lines = await self._every(f"commits/{commit}/check-runs", "check_runs")
        return [_decode(line, _Run).as_check() for line in lines]

    async def statuses(self, commit: str) -> list[Check]:
        lines = await self._every(f"commits/{commit}/status", "statuses")
        return [_decode(line, _Status).as_check() for line in lines]

    def _api(self, path: str) -> list[str]:
        host = [f"--hostname={self.host}"] if self.host else []
        return ["api", f"repos/{self.slug}/{path}", *host]

    async def _pulls(self, **query: str) -> list[Pull]:
        path = f"pulls?{urlencode({**query, 'per_page': _PAGE})}"
        return _decode(await self.gh.run(*self._api(path)), list[Pull])

    async def _every(self, path: str, key: str) -> list[bytes]:
        """The items under `key` on all pages, as one JSON text each."""
        call = self._api(f"{path}?per_page={_PAGE}")
        return (await self.gh.run(*call, "--paginate", f"--jq=.{key}[] | tojson")).splitlines()

    async def _send(self, method: str, path: str, **fields: str) -> bytes:
        return await self.gh.once(
            *self._api(path), f"--method={method}", "--input=-", stdin=msgspec.json.encode(fields)
        )


def _decode(answer: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(answer, type=shape)
    except msgspec.DecodeError as error:
        raise FlywheelError(
            f"GitHub's answer cannot be read: {error}",
            fix="check that `gh api user` works, then run the same command again",
        ) from error
