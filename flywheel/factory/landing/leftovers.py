"""The branches that a kill leaves between `landed` and the tidying that follows it."""

from contextlib import closing

from flywheel.factory.context import Factory
from flywheel.factory.trees.pool import ref_of
from flywheel.protocol import history as past


async def give_up_leftovers(factory: Factory) -> None:
    """Only a branch that holds exactly what landed goes, and only from a tree that is idle."""
    prefix, spent = ref_of(""), {}
    listing = await factory.repo.git.text(
        "for-each-ref", "--format=%(refname) %(objectname)", prefix
    )
    for ref, tip in map(str.split, listing.splitlines()):
        task = ref.removeprefix(prefix)
        unit, history = factory.state.unit(task), factory.history(task)
        landed, verdict = past.last(history, "landed"), past.last(history, "inspected")
        if unit and unit.status == "landed" and landed and landed.batch and verdict:
            if await factory.repo.measured_tree(tip) in (verdict.tree, landed.tree):
                spent[factory.trees.site_of(task).path] = (task, tip)
    with closing(factory.trees.idle()) as idle:
        for site in idle if spent else ():
            if site.path in spent:
                async with factory.trees.giving_up([spent[site.path]]):
                    pass
