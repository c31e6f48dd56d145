import subprocess

from runglass.actions.commands import curl_for
from runglass.demo.api import SECRETS
from runglass.demo.tour import tour
from runglass.model import filters, times
from runglass.store import history, runs
from runglass.store.database import Store
from tests.support.factories import everything_stored
from tests.support.programs import needs
from tests.support.waiting import until


@needs("curl")
async def test_the_demo_has_days_of_real_runs_and_cleans_up(monkeypatch):
    with tour() as home:
        async with Store(home) as store:
            await until(lambda: store.read(history.count, filters.parse("status:running")))
            made = await store.read(history.page, filters.Filter(), 1000)
            command = await curl_for(store, await store.read(runs.resolve, "last-failed"))
        assert {"success", "warnings", "failed"} <= {run.status for run in made}
        assert len({times.local_day(run.queued_at) for run in made}) >= 4
        assert any(run.retry_of for run in made) and any(run.tokens for run in made)
        assert {run.status for run in made if run.name == "scan-archive"} == {"success"}
        stored = everything_stored(home)
        assert not [secret for secret in SECRETS.values() if secret.encode() in stored]
        monkeypatch.setenv("SHOP_TOKEN", SECRETS["SHOP_TOKEN"])
        repeated = subprocess.run(["sh", "-c", command.text], capture_output=True, text=True)
        assert "price service timed out" in repeated.stdout
    assert not home.path.exists()
