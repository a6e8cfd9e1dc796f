import asyncio

from tests.objects import service
from webhook.cluster.client import watch
from webhook.cluster.client.api import Api


async def test_other_work_runs_between_the_costly_events_of_a_backlog(plane, monkeypatch):
    monkeypatch.setattr(watch, "WORK_SECONDS", 0)  # Every event now counts as costly.
    order, finished = [], asyncio.Event()

    class Sink:
        async def replace(self, objects):
            async for _ in objects:
                pass
            # These are all waiting by the time the watch opens, and so arrive together.
            plane.apply(*(service(name=f"late-{number}") for number in range(30)))

        def change(self, obj, deleted):
            # A new API server may create its own Service, `kubernetes`, after the list.
            if not obj["metadata"]["name"].startswith("late-"):
                return
            order.append("event")
            asyncio.get_running_loop().call_soon(order.append, "other work")
            if order.count("event") == 30:
                finished.set()

        def lost(self, error):
            raise error

    async with await Api.connect(str(plane.kubeconfig)) as api:
        task = asyncio.create_task(watch.watch(api, "/api/v1/services", Sink()))
        try:
            await asyncio.wait_for(finished.wait(), 60)
        finally:
            task.cancel()
    assert order == ["event", "other work"] * 30
