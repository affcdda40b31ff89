"""`flywheel ship`: a passed unit through a pull request, in ten steps.

Each step first looks whether the remote, GitHub or the ledger already has what it would make. So
a ship that was killed anywhere is continued by starting it from the top.
"""

from collections.abc import Collection
from dataclasses import replace

from flywheel.errors import Exit, FlywheelError, Refusal
from flywheel.factory.context import Factory
from flywheel.factory.facts import not_planned
from flywheel.factory.gauges.places import visit
from flywheel.factory.landing.candidates import Candidate, Stack
from flywheel.factory.landing.merge import write_delta
from flywheel.factory.landing.moves import move_onto
from flywheel.factory.landing.queue import MergeQueue
from flywheel.factory.landing.target import Target
from flywheel.factory.landing.trial import landing_lock
from flywheel.factory.shipping.ci import NotGreen, wait_for_checks
from flywheel.factory.shipping.journal import Journal
from flywheel.factory.shipping.options import ShipOptions
from flywheel.factory.shipping.upstream import Upstream
from flywheel.factory.shipping.wording import Wording
from flywheel.factory.trees.pool import branch_of
from flywheel.factory.trees.work import Work, commit_work, survey
from flywheel.ledger import Event
from flywheel.protocol import history as past
from flywheel.protocol.landing import Landing, check_landing, landing_events, require_pass_of
from flywheel.protocol.phrases import some
from flywheel.protocol.readings import describe, passed
from flywheel.repo import GhError
from flywheel.repo.github import GitHub, Pull


class Clash(FlywheelError):
    """The unit does not go together with what the integration branch now holds."""

    def __init__(self, problem: str, *, tip: str, fix: str, batch: str = "") -> None:
        super().__init__(problem, fix=fix)
        self.tip, self.batch = tip, batch  # `batch` holds the red readings; a conflict has none
        self.exit_code = Exit.GATES if batch else Exit.ERROR


async def ship(
    factory: Factory, task: str, options: ShipOptions, *, allow_untriaged: str = ""
) -> list[Event]:
    """Take a passed unit as far as `options` says. Returns the latest event of each step."""
    factory.require_lead("ship")
    with factory.working_on(task):
        allowed = past.untriaged(factory.history(task)) if allow_untriaged else ()
        shipment = Shipment(factory, task, options, allowed, allow_untriaged)
        await shipment.check()
        upstream = await Upstream.reach(factory, options)
        try:
            await shipment.run(upstream, MergeQueue(factory, upstream))
        except Clash as clash:
            # Only its agent can resolve a conflict. A red gate may be worth another try as it is.
            if not clash.batch and shipment.can_be_sent_back:
                clash.fix = write_delta(factory, await shipment.send_back(clash))
            raise
        return list({event.step: event for event in Journal(factory, task).events()}.values())


async def ship_in_wave(
    upstream: Target, queue: MergeQueue, unit: Candidate, options: ShipOptions
) -> None:
    """Like the merge queue: return once the unit has `landed`, or has been `rebased`."""
    assert isinstance(upstream, Upstream)
    factory = upstream.factory
    shipment = Shipment(factory, unit.task, options, unit.allowed_signals, unit.allowed_because)
    await shipment.check()
    try:
        await shipment.run(upstream, queue)
    except Clash as clash:
        await shipment.send_back(clash)
        factory.say(f"{unit.task} sent back: {clash.problem}")


class Shipment:
    """Call `check`, which writes nothing, and then `run`."""

    _upstream: Upstream
    _candidate: Candidate

    def __init__(
        self,
        factory: Factory,
        task: str,
        options: ShipOptions,
        allowed_signals: Collection[str] = (),
        allowed_because: str = "",
    ) -> None:
        self._factory, self._task, self._branch = factory, task, branch_of(task)
        self._options = replace(
            options, signature=options.signature and factory.config.ship.signature
        )
        self._allowed_signals, self._allowed_because = allowed_signals, allowed_because
        self._journal = Journal(factory, task)
        self._work: Work | None = None  # None for a unit that has landed already

    async def check(self) -> None:
        factory, task = self._factory, self._task
        if not (unit := factory.state.unit(task)):
            raise not_planned(task)
        if unit.status == "landed" and self._journal.done("merge"):
            return
        self._check_rules()
        await factory.repo.require_identity()
        async with visit(factory, task, self._options.workdir) as (there, site):
            work = await survey(there, task, site)
        require_pass_of(factory.history(task), work.tree)
        if not work.own:
            raise Refusal(
                "land", f"{task} changed none of its files", fix="there is nothing to ship"
            )
        self._work = work

    async def run(self, upstream: Upstream, queue: MergeQueue) -> None:
        """Raises `Clash`, `NotGreen`, or git's or gh's error, and records the step as failed."""
        self._upstream = upstream
        if self._work:
            await self._journal.record(
                "preflight", note=f"into {upstream} of {upstream.github.slug}"
            )
            async with self._journal.step("commit"):
                await self._commit(self._work)
            async with upstream.turn:
                if not (merged := await self._merged_already() or await self._merge(queue)):
                    return
                async with self._journal.step("landed"):
                    await self._land(merged)
        landed = past.last(self._history, "landed")
        assert landed
        await self._journal.record("landed", commit=landed.commit)
        async with self._journal.step("closed"):
            await self._close_issue()

    @property
    def can_be_sent_back(self) -> bool:
        return bool(self._work and self._work.site.is_ours)

    async def send_back(self, clash: Clash) -> Event:
        """Move the unit onto the tip, where its agent can see the clash. Returns `rebased`."""
        unit = self._candidate
        await move_onto(
            self._factory,
            unit.task,
            base=unit.base,
            commit=unit.commit,
            onto=clash.tip,
            why=clash.problem,
            batch=clash.batch,
        )
        return self._history[-1]

    async def _commit(self, work: Work) -> None:
        factory, task = self._factory, self._task
        if work.site.is_ours:
            before = await work.site.tree.head()
            commit = await commit_work(factory, task, "ship", work)
        else:  # a person's index and branch stay as they are
            async with visit(factory, task, self._options.workdir) as (there, site):
                before, own = "", await site.tree.without(work.snapshot, work.others)
                commit = await there.repo.commit(own.tree, work.base, f"{task} ship\n")
            if not await factory.repo.commit_of(commit):  # the tree is a clone of its own
                source = str(work.site.path)
                await factory.repo.git.run("fetch", "-q", "--no-write-fetch-head", source, commit)
        self._candidate = replace(await Candidate.of(factory, task), base=work.base, commit=commit)
        if not self._journal.events("commit"):
            await self._journal.record(
                "commit", "skip" if commit == before else "ok", commit=commit
            )

    async def _merged_already(self) -> str:
        """The commit as which we, before a kill, or a person merged the unit's pull request."""
        ours = {event.commit for event in self._journal.events("merge-base")}
        opened = {event.note for event in self._journal.events("pr")}
        async with self._journal.step("merge"):
            for pull in await self._upstream.github.pulls_from(self._branch) if ours else ():
                is_ours = pull.head.sha in ours or pull.html_url in opened
                if is_ours and pull.merged_at and pull.merge_commit_sha:
                    await self._journal.record(
                        "merge", commit=pull.merge_commit_sha, note=pull.html_url
                    )
                    return pull.merge_commit_sha
        return ""

    async def _merge(self, queue: MergeQueue) -> str:
        """The squashed commit; "" if we were not to merge."""
        upstream, options = self._upstream, self._options
        for _ in range(options.requeue + 1):
            async with self._journal.step("merge-base"):
                tip, pushed = await upstream.fetch(), await upstream.fetch_if_there(self._branch)
                head = await self._put_on(tip, pushed)
                await self._journal.record(
                    "merge-base", commit=head, note=f"on {upstream} at {tip[:7]}"
                )
            async with self._journal.step("gates"):
                await self._measure(queue, tip, head)
            async with self._journal.step("push"):
                if pushed != head:
                    await upstream.push(head, self._branch)
                await self._journal.record(
                    "push", commit=head, note=f"{upstream.remote}/{self._branch}"
                )
            async with self._journal.step("pr"):
                title, body = self._wording.title, self._wording.body
                pull = await upstream.github.open_pull(
                    self._branch, upstream.branch, title=title, body=body
                )
                await self._journal.record("pr", commit=head, note=pull.html_url)
            async with self._journal.step("ci"):
                checks = await wait_for_checks(upstream, head, options, self._journal.say)
                await self._journal.record("ci", commit=head, note=some(checks) or "no checks")
            if not options.merge:
                await self._journal.record("merge", "skip", note="--no-merge")
                return ""
            async with self._journal.step("merge"):
                if merged := await self._squash(pull, tip, head) or await self._merged_already():
                    return merged
            self._journal.say(f"{upstream} has moved")
        async with self._journal.step("merge"):
            raise NotGreen(
                f"{upstream} kept moving, and {options.requeue} requeue(s) are used up",
                fix="ship again, perhaps with a higher --requeue",
            )

    async def _put_on(self, tip: str, pushed: str) -> str:
        """The pull request's head: the unit's own change on `tip`, and no other local commit.

        It descends from `pushed`, the branch on the remote, so that no push needs force.
        """
        repo, unit = self._factory.repo, self._candidate
        merge = await repo.replay(unit.base, unit.commit, tip)
        if merge.conflicts:
            raise Clash(
                f"it conflicts with {self._upstream} in {some(merge.conflicts)}",
                tip=tip,
                fix=f"merge {self._upstream} into its tree, then: flywheel log --task {unit.task}"
                f" --kind rebased --base {tip[:12]} --note WHY",
            )
        if merge.tree == await repo.tree_of(tip):
            raise Refusal(
                "land",
                f"{self._upstream} already holds the change of {unit.task}",
                fix=f"flywheel land {unit.task} --commit SHA",
            )
        made = self._journal.done("merge-base")
        for head in filter(None, (pushed, made.commit if made else "")):
            if await repo.tree_of(head) == merge.tree and await repo.is_ancestor(tip, head):
                if await repo.is_ancestor(pushed or tip, head):
                    return head
        if pushed and not await self._is_our_work(pushed, tip):
            raise Refusal(
                "land",
                f"{self._upstream.remote}/{self._branch} holds commits that are not the unit's",
                fix="bring what matters into the unit's tree, delete that branch, and ship again",
            )
        message = self._wording.commit_message
        return await repo.commit_as_user(merge.tree, pushed or tip, message, merging=tip)

    async def _is_our_work(self, pushed: str, tip: str) -> bool:
        repo = self._factory.repo
        return (
            any(event.kind == "shipped" and event.commit == pushed for event in self._history)
            or await repo.is_ancestor(pushed, self._candidate.commit)
            or await repo.is_ancestor(pushed, tip)
        )

    async def _measure(self, queue: MergeQueue, tip: str, head: str) -> None:
        """Run what the merge queue would, in its tree."""
        if (done := self._journal.done("gates")) and done.commit == head:
            return
        factory, task = self._factory, self._task
        async with landing_lock(factory):
            readings = await queue.measure(
                Stack(factory, tip, commits={task: head}), [self._candidate], []
            )
            batch, last = await queue.trials.record(readings), readings[-1]
            if not passed(last) and await queue.is_red_itself(tip, last):
                raise NotGreen(
                    f"{self._upstream} is itself red: `{last.command}` fails at {tip[:7]}",
                    fix="repair it, then ship again",
                )
        if not passed(last):
            raise Clash(
                f"merged into {self._upstream}, `{last.command}` fails ({describe(last)})",
                tip=tip,
                batch=batch,
                fix=f"read {last.path or batch}, or leave it to its agent:"
                f" flywheel run {task} --ship",
            )
        await self._journal.record(
            "gates", commit=head, note=f"{len(readings)} passed", batch=batch
        )

    async def _squash(self, pull: Pull, tip: str, head: str) -> str:
        """Merge, unless the integration branch is no longer at `tip`."""
        upstream = self._upstream
        if await upstream.fetch() != tip:
            return ""
        self._check_rules()  # CI took its time
        title = self._wording.title if self._options.title else pull.title
        try:
            commit = await upstream.github.squash(
                pull.number, head, title=f"{title} (#{pull.number})", message=self._wording.trailers
            )
        except GhError:
            if await upstream.fetch() != tip:
                return ""
            raise
        await self._journal.record("merge", commit=commit, note=pull.html_url)
        return commit

    async def _land(self, commit: str) -> None:
        factory, task, repo = self._factory, self._task, self._factory.repo
        tip = await self._upstream.fetch()
        if not (await repo.commit_of(commit) and await repo.is_ancestor(commit, tip)):
            raise FlywheelError(
                f"GitHub merged {task} as {commit[:7]}, which is not on {self._upstream}",
                fix="check that --remote and --repo name the same repository, and ship again",
            )
        tree, gates, note = await repo.measured_tree(commit), self._journal.done("gates"), ""
        # GitHub cannot be told to merge only onto a given tip, and a person may merge at any time.
        if not (gates and factory.history(gates.batch)[-1].tree == tree):
            gates, note = None, "merged as a tree that the gates did not measure"
            factory.warn(f"{task} was {note}; check {self._upstream}")
        landed = Event(
            task=task,
            kind="landed",
            commit=commit,
            tree=tree,
            note=note,
            batch=gates.batch if gates else "",
            head=gates.commit if gates else "",
        )
        leaving = [(task, self._candidate.commit)] if gates else []
        async with factory.trees.giving_up(leaving), factory.ledger.exclusive():
            self._check_rules()
            await factory.record(*landing_events(self._history, landed, self._allowed_because))
            factory.trees.unlink(task)
        factory.say(f"{task} landed {commit[:7]} on {self._upstream}")

    async def _close_issue(self) -> None:
        planned, github = past.last(self._history, "planned"), self._upstream.github
        if not (planned and planned.issue):
            await self._journal.record("closed", "skip", note="it was not planned from an issue")
        elif not self._journal.done("closed"):
            await (GitHub.at(github.gh, planned.evidence) or github).close_issue(planned.issue)
            await self._journal.record("closed", note=f"issue #{planned.issue}")

    def _check_rules(self) -> None:
        factory = self._factory
        unit = factory.ledger.refresh().unit(self._task)
        assert unit
        check_landing(Landing(unit, factory.state, factory.config, self._allowed_signals))

    @property
    def _history(self) -> past.History:
        return self._factory.history(self._task)

    @property
    def _wording(self) -> Wording:
        return Wording(self._candidate, self._history, self._options)
