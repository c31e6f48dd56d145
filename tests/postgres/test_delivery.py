"""procrastinate must hand out runs exactly as the queue of a SQLite store does."""

import random

import pytest

from runglass.model.events import RunFinished, RunQueued
from runglass.model.operations import Write, WriteState
from runglass.model.runs import Revision
from runglass.model.status import Priority, Status, Trigger
from runglass.store import definitions, ledger, lifecycle, liveness, queue, runs
from runglass.store.definitions import SealedRevision

NO_LIMIT = 1000


def enqueue(sql, book, priority=Priority.MEDIUM):
    queued = RunQueued("job", Trigger.MANUAL, 1, priority=priority, ledger=book)
    revision = Revision("job", 0, 1, "pipelines/job.yaml", "")
    queued.revision = definitions.save(sql, SealedRevision(revision, [], None, "signed"))
    return lifecycle.create(sql, str(sql.value("SELECT count(*) FROM runs")), None, queued)


def end(sql, run_id, status):
    lifecycle.finish(sql, run_id, RunFinished(status, 2))


def stop(sql, run_id):
    queue.request_stop(sql, run_id, "Someone")


def lose(sql, run_id):
    liveness.release(sql, run_id, "worker", "Lost")


MOVES = {
    Status.PENDING: [stop, lambda sql, n: queue.claim(sql, "own", ["worker"], NO_LIMIT, [n])],
    Status.RUNNING: [
        stop,
        lose,
        lambda sql, n: end(sql, n, Status.PAUSED),
        lambda sql, n: end(sql, n, Status.SUCCESS),
    ],
    Status.STOPPING: [lose, lambda sql, n: end(sql, n, Status.PAUSED)],
    Status.PAUSED: [
        lambda sql, n: queue.resume(sql, n, "Someone"),
        lambda sql, n: queue.abandon(sql, n, "Someone"),
    ],
}


@pytest.mark.parametrize("seed", range(3))
async def test_priorities_ledgers_pauses_and_stops_give_the_same_next_run(store, seed):
    seeded = random.Random(seed)

    def play(sql):
        taken = 0
        for _ in range(150):
            open_runs = runs.select(sql, f"{runs.IS_UNFINISHED} ORDER BY runs.id")
            jobs = sql.column("SELECT CAST(args ->> 'run' AS BIGINT) FROM procrastinate_jobs")
            assert sorted(jobs) == [run.id for run in open_runs]
            if (roll := seeded.random()) < 0.3 or not open_runs:
                enqueue(sql, seeded.choice([None, "a", "b"]), seeded.choice(list(Priority)))
            elif roll < 0.55:
                expected = queue.next_pending(sql, NO_LIMIT)
                claimed = queue.claim(sql, "serve", ["worker"], NO_LIMIT, pipelines=["job"])
                assert claimed == ([expected] if expected else [])
                taken += len(claimed)
            else:
                run = seeded.choice(open_runs)
                seeded.choice(MOVES[run.status])(sql, run.id)
        return taken

    assert await store.write(play) > 10


async def test_a_run_names_the_one_that_waits_ahead_of_it_for_its_ledger(store):
    first, _, last = [await store.write(enqueue, book) for book in ("a", "b", "a")]
    assert await store.read(queue.obstacles, await store.read(runs.get, last)) == (first, 2)


async def test_a_worker_that_lost_its_run_cannot_age_a_record(store):
    def met(sql):
        ledger.save(sql, "a", 1, [Write("one", "push", "item", WriteState.DONE, 1)])
        for run_id in (3, 2):
            ledger.mark_met(sql, "a", run_id, ["one"])
        return sql.value("SELECT met_by FROM writes")

    assert await store.write(met) == 3
