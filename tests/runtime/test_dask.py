"""What a Dask pool adds to the contract of every host: slots, workers that die, and TLS."""

import os
import sys

import anyio
import pytest

from flywheel import config
from flywheel.errors import FlywheelError
from flywheel.runtime import HostGone, Unreachable, open_group
from tests.cluster import running_cluster
from tests.runtime.test_host_contract import first_words, job, runs

pytestmark = pytest.mark.anyio
real = pytest.mark.real
once = pytest.mark.parametrize("anyio_backend", ["trio"])


async def is_granted(pool, key, name=""):
    with anyio.move_on_after(1):
        return bool(await pool.reserve(key, name))
    return False


@pytest.mark.parametrize(
    ("address", "problem"),
    [
        ("tcp://scheduler.invalid:8786", "has no TLS"),
        ("192.0.2.1:8786", "has no TLS"),
        ("tcp://127.0.0.1.invalid:8786", "has no TLS"),
        ("tcp://0.0.0.0:8786", "has no TLS"),
        ("tcp://scheduler.invalid@127.0.0.1:8786", "not a scheduler's address"),
        ("tcp://127.0.0.1:1/scheduler.invalid:8786", "not a scheduler's address"),
        ("ws://127.0.0.1:8786", "not a scheduler's address"),
        ("tls://scheduler.invalid", "not a scheduler's address"),
        ("tcp://127.0.0.1:port", "not a scheduler's address"),
        ("tcp://127.0.0.1:8786", r"install -f '.\[cluster\]'"),
        ("localhost:8786", "is not installed"),
        ("tcp://[::1]:8786", "is not installed"),
        ("tls://scheduler.invalid:8786", "is not installed"),
    ],
)
def test_an_address_is_checked_before_dask_is_even_imported(monkeypatch, address, problem):
    """With no Dask to import, nothing here can connect."""
    monkeypatch.setitem(sys.modules, "distributed", None)
    for name in [name for name in sys.modules if name.startswith("flywheel.runtime._dask.")]:
        monkeypatch.delitem(sys.modules, name)
    with pytest.raises(FlywheelError, match=problem):
        open_group(config.Host(name="pool", dask=address))


@real
async def test_slots_are_spread_limited_and_found_again_by_a_later_lead(shared_cluster):
    placed = {}

    async def reserve(key):
        placed[key] = (await pool.reserve(key)).name

    async with shared_cluster.open() as pool:
        assert await pool.slots() == 4
        assert [host.name for host in await pool.machines()] == ["pool/one", "pool/two"]
        async with anyio.create_task_group() as group:
            for key in "abcd":
                group.start_soon(reserve, key)
        assert sorted(placed.values()) == ["pool/one"] * 2 + ["pool/two"] * 2
    async with shared_cluster.open(slots=9) as pool:
        assert await pool.slots() == 9
        assert not await is_granted(pool, "e")
        assert {key: (await pool.reserve(key)).name for key in "abcd"} == placed
        for key in "abcd":  # whichever worker the waiting request was queued on
            async with anyio.create_task_group() as group:
                group.start_soon(reserve, key.upper())
                await anyio.sleep(0.1)
                await pool.release(key)
            assert placed[key.upper()] == placed[key]
        await pool.release("A")
        other = "pool/one" if placed["A"] == "pool/two" else "pool/two"
        assert not await is_granted(pool, "e", other)
        assert (await pool.reserve("e", placed["A"])).name == placed["A"]
        for key in "BCDez":
            await pool.release(key)


@real
@once
async def test_a_slot_with_no_lead_is_kept_only_while_an_agent_needs_it(
    cluster, tmp_path, monkeypatch
):
    monkeypatch.setattr("flywheel.runtime._dask._slots.LEASE", 1.0)
    cluster.add_worker("one", slots=1)
    agent = job(tmp_path, "echo; sleep 600")
    async with cluster.open() as pool:
        await first_words(await pool.reserve("old"), agent)
    async with cluster.open() as pool:
        for _ in range(3):
            assert not await is_granted(pool, "new")
        await pool.machine("pool/one").end(agent)
        assert (await pool.reserve("new")).name == "pool/one"


@real
async def test_a_dead_workers_agent_is_ended_and_never_started_again(cluster, tmp_path):
    cluster.add_worker("one")
    agent = job(tmp_path, "echo $$ | tee -a starts; exec sleep 600")

    async def follow():
        with pytest.raises(HostGone, match="pool/one"):
            await host.wait(agent)

    async with cluster.open() as pool:
        host = await pool.reserve("unit")
        pid = int(await first_words(host, agent))
        cluster.add_worker("two", slots=1)
        async with anyio.create_task_group() as group:
            group.start_soon(follow)
            await anyio.sleep(0.1)
            cluster.kill("one")
        for call in (lambda: host.status(agent), lambda: pool.reserve("unit", "pool/one")):
            with pytest.raises(HostGone):
                await call()
        assert await pool.slots() == 1
        # Dask runs the dead worker's task again here, and that gives up its slot by itself.
        assert (await pool.reserve("another")).name == "pool/two"
    while runs(pid):
        await anyio.sleep(0.05)
    assert (tmp_path / "starts").read_text() == f"{pid}\n"


@real
@once
async def test_a_pool_may_be_empty_and_its_scheduler_may_come_back(cluster, capfd):
    async with cluster.open() as pool:
        assert (await pool.slots(), await pool.machines()) == (0, [])
        cluster.kill("scheduler")
        with pytest.raises(Unreachable, match="host pool does not answer"):
            await pool.reserve("unit")
        await pool.release("unit")
        cluster.start_scheduler()
        async with anyio.create_task_group() as group:
            group.start_soon(pool.reserve, "unit")
            await anyio.to_thread.run_sync(cluster.add_worker, "one")
        assert await pool.slots() == 2
    assert capfd.readouterr() == ("", "")


@real
@once
async def test_a_failed_call_is_reported_and_leaves_no_secret_in_a_log(
    shared_cluster, tmp_path, monkeypatch
):
    secret = os.urandom(8).hex()
    nowhere = job(tmp_path / "gone", "")
    async with shared_cluster.open() as pool:
        host = pool.machine("pool/one")
        (tmp_path / "gone").touch()
        with pytest.raises(OSError, match="gone"):
            await host.start(nowhere, {"KEY": secret})
        monkeypatch.setattr("flywheel.runtime._dask._link.__version__", "0.0")
        with pytest.raises(FlywheelError, match=r"and this is 0\.0\n  fix: install"):
            await host.start(nowhere, {"KEY": secret})
    assert secret not in shared_cluster.log("one") + shared_cluster.log("scheduler")


@real
@once
async def test_tls_needs_a_certificate_from_the_clusters_authority(tmp_path):
    import dask
    import trustme

    for name in ("ours", "other"):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(tmp_path / f"{name}-ca.pem")
        member = authority.issue_cert("member.invalid").private_key_and_cert_chain_pem
        member.write_to_path(tmp_path / f"{name}.pem")
    options = ["--protocol", "tls", "--tls-ca-file", tmp_path / "ours-ca.pem"]

    async def echo(authority, certificate):
        settings = {
            "distributed.comm.tls.ca-file": authority and f"{tmp_path}/{authority}-ca.pem",
            "distributed.comm.tls.client.cert": certificate and f"{tmp_path}/{certificate}.pem",
        }
        with dask.config.set(settings):
            async with cluster.open() as pool:
                return (await (await pool.reserve("unit")).run("cat", b"hello")).output

    with running_cluster(tmp_path, *options, "--tls-cert", tmp_path / "ours.pem") as cluster:
        cluster.add_worker("one")
        assert cluster.address.startswith("tls://127.0.0.1:")
        assert await echo("ours", "ours") == b"hello"
        for authority, certificate, problem in [
            (None, None, "needs TLS certificates"),
            ("ours", "missing", "cannot load the TLS certificates"),
            ("other", "ours", "certificate does not match"),
            ("ours", "other", "host pool"),
        ]:
            with pytest.raises(FlywheelError, match=problem):
                await echo(authority, certificate)
