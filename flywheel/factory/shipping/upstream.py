"""The integration branch on a remote, and the repository on GitHub that it belongs to."""

import os
from dataclasses import dataclass, field

import anyio

from flywheel.errors import FlywheelError, UsageError
from flywheel.factory.context import Factory
from flywheel.factory.landing.integration import SET_THE_BRANCH
from flywheel.factory.landing.target import Target
from flywheel.factory.shipping.options import ShipOptions
from flywheel.repo import Gh, patiently
from flywheel.repo.github import GitHub


@dataclass(frozen=True)
class Upstream(Target):
    """A target that only a merged pull request moves."""

    remote: str
    github: GitHub
    # Every merge outdates the checks of all other pull requests, so ours go one by one.
    turn: anyio.Lock = field(default_factory=anyio.Lock)

    @classmethod
    async def reach(cls, factory: Factory, options: ShipOptions) -> "Upstream":
        """Find the branch and fetch it."""
        remote = options.remote
        url = await factory.repo.git.text("config", "--default=", "--get", f"remote.{remote}.url")
        if not url:
            raise FlywheelError(
                f"there is no remote {remote!r}", fix="name one from `git remote` with --remote"
            )
        named = options.repo or os.environ.get("GH_REPO", "")
        if not (github := GitHub.at(Gh(factory.paths.root), named or url)):
            what = repr(named) if named else f"the URL of {remote}"  # a URL may hold a token
            raise UsageError(
                f"{what} names no repository on GitHub", fix="give --repo OWNER/REPO, or $GH_REPO"
            )
        names = (options.integration,) if options.integration else factory.config.integration.names
        for name in names:
            upstream = cls(factory, name, remote, github)
            if await upstream.fetch_if_there(name):
                return upstream
        raise FlywheelError(
            f"{remote} has no branch {' or '.join(names)}", fix=f"push it, or: {SET_THE_BRANCH}"
        )

    def __str__(self) -> str:
        return f"{self.remote}/{self.branch}"

    async def tip(self) -> str:
        """As of the latest fetch."""
        return await self.factory.repo.commit_of(f"refs/remotes/{self}")

    async def fetch(self, branch: str = "") -> str:
        """The commit of the integration branch, or of `branch`, on the remote now."""
        branch = branch or self.branch
        tracking = f"refs/remotes/{self.remote}/{branch}"
        flags = ("-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        await self._git("fetch", *flags, "--", self.remote, f"+refs/heads/{branch}:{tracking}")
        return await self.factory.repo.commit_of(tracking)

    async def fetch_if_there(self, branch: str) -> str:
        ref = f"refs/heads/{branch}"
        listing = await self._git("ls-remote", "--heads", "--", self.remote, ref)
        return await self.fetch(branch) if ref in listing.split() else ""

    async def push(self, commit: str, branch: str) -> None:
        """Never by force."""
        flags = ("-q", "--no-follow-tags", "--recurse-submodules=no")
        await self._git("push", *flags, "--", self.remote, f"{commit}:refs/heads/{branch}")

    async def _git(self, *args: str) -> str:
        return await patiently(lambda: self.factory.repo.git.text(*args))
