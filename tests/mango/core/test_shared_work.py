import asyncio

from mango.core.shared_work import SharedWork


class Job:
    def __init__(self, error=None):
        self.starts = 0
        self.error = error
        self.go = asyncio.Event()

    async def __call__(self):
        self.starts += 1
        await self.go.wait()
        if self.error:
            raise self.error
        return self.starts


async def callers(job, count):
    shared = SharedWork()
    tasks = [asyncio.create_task(shared.run("key", job)) for _ in range(count)]
    await asyncio.sleep(0)
    return tasks


async def test_a_cancelled_waiter_leaves_the_others_their_result():
    job = Job()
    first, second, third = await callers(job, 3)
    second.cancel()
    job.go.set()
    assert await asyncio.gather(first, third) == [1, 1]


async def test_a_waiter_takes_over_from_a_cancelled_worker():
    job = Job()
    first, second = await callers(job, 2)
    first.cancel()
    job.go.set()
    assert await second == 2


async def test_a_failure_reaches_every_caller():
    job = Job(ValueError("no"))
    tasks = await callers(job, 2)
    job.go.set()
    assert await asyncio.gather(*tasks, return_exceptions=True) == [job.error, job.error]
    assert job.starts == 1
