import random

from runglass.model.events import RunFinished, RunQueued
from runglass.model.logs import LogLine
from runglass.model.payloads import Payload
from runglass.model.status import Level, Status, Trigger
from runglass.record.recording import Recording
from runglass.store import logs, payloads, runs, transactions, writer
from runglass.store.logs import LogQuery
from tests.support.factories import add_run, call, messages


async def test_a_log_reads_the_same_however_it_was_batched(store, home):
    dice = random.Random(2)
    recording, written = Recording(home), []
    recording.emit(RunQueued("job", Trigger.API, 0))
    for size in [1] * 150 + [dice.choice([1, 3, 300, 2500]) for _ in range(30)]:
        batch = [
            (dice.randrange(10**12), dice.choice(list(Level)), f"É{dice.randrange(900)}x", n % 3)
            for n in range(size)
        ]
        written += [LogLine(*line) for line in batch]
        recording.log_lines(LogLine(*line) for line in batch)
        await store.write(writer.apply, recording.take())
        assert await store.read(logs.read, 1, len(written) - size, size + 5) == written[-size:]
    recording.emit(RunFinished(Status.SUCCESS, 0))
    await store.write(writer.apply, recording.take())

    assert await store.read(logs.read, 1, 0, 10**6) == written
    query = LogQuery("é77X", frozenset({0, 1}), Level.WARNING)
    hits = [
        index
        for index, line in enumerate(written)
        if line.message == "É77x" and line.step < 2 and line.level >= Level.WARNING
    ]
    assert len(hits) > 2
    assert await store.scan(logs.matches, 1, query) == hits
    assert await store.read(logs.pick, 1, hits) == [written[index] for index in hits]
    assert await store.scan(logs.find, 1, query, hits[0] + 1) == hits[1]
    assert await store.scan(logs.find, 1, query, hits[-1] - 1, backwards=True) == hits[-2]


async def test_a_batch_is_applied_once(store, home):
    recording = Recording(home)
    recording.emit(RunQueued("job", Trigger.API, 0))
    recording.log(Level.INFO, "a\nb")
    batch = recording.take()
    assert await store.write(writer.apply_all, [batch, batch]) == [1, 1]
    assert await messages(store, 1) == ["a", "b"]


async def test_payloads_are_addressed_by_n_and_by_step(store):
    large = random.Random(3).randbytes(1_500_000)
    made = [(b"%d" % n, 1 + n // 300 % 2) for n in range(1000)] + [(large, 2)]
    run = await add_run(store, fill=lambda r: [r.payload(Payload(*item)) for item in made])

    second = [data for data, step in made if step == 2]
    assert await store.read(payloads.count, run.id) == run.payloads == 1001
    assert await store.read(payloads.count, run.id, 2) == len(second)
    assert [p.data for p in await store.read(payloads.page, run.id, 250, 99, 2)] == second[250:349]
    assert [p.n for p in await store.read(payloads.page, run.id, 255, 3)] == [256, 257, 258]
    assert (await store.read(payloads.get, run.id, 1001)).data == large
    assert (await store.read(payloads.get, run.id, 1001, 600_000)).data == large[:600_000]


async def test_a_call_keeps_bytes_that_are_not_text(store):
    sent = call("PUT", "http://127.0.0.1:9/\udcff", 500, [("X-A", "\udce9")], b"\0\xff", b"no")
    run = await add_run(store, fill=lambda r: [r.transaction(c) for c in (call(), sent)])

    stored = await store.read(transactions.get, run.id, 2)
    assert (stored.request.url, stored.request.headers) == (sent.request.url, [("X-A", "\udce9")])
    assert (stored.request.body.data, stored.response.body.data) == (b"\0\xff", b"no")
    assert await store.read(transactions.next_failed, run.id) == 2
    assert [step.type for step in await store.read(runs.steps, run)] == ["run"]
