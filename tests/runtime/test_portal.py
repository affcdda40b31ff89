import threading
import time
from concurrent.futures import Future

import anyio
import pytest

from flywheel.runtime._portal import open_portal

pytestmark = pytest.mark.anyio


async def test_a_call_that_ends_just_as_it_is_cancelled_prints_no_traceback(monkeypatch, caplog):
    began, may_end = threading.Event(), threading.Event()
    notify = Future._invoke_callbacks

    def notify_once_the_call_has_ended(future):
        if future.cancelled():
            may_end.set()
            time.sleep(0.05)
        notify(future)

    async def work():
        began.set()
        may_end.wait(10)

    monkeypatch.setattr(Future, "_invoke_callbacks", notify_once_the_call_has_ended)
    async with open_portal() as portal, anyio.create_task_group() as calls:
        calls.start_soon(portal.call, work)
        await anyio.to_thread.run_sync(began.wait)
        calls.cancel_scope.cancel()
    assert may_end.is_set() and not caplog.records
