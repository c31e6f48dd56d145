import pytest

from runglass.actions.checking import check
from runglass.config.retention import FOREVER, Retention
from runglass.model.status import Kind
from runglass.model.times import DAY
from tests.support.factories import add_run
from tests.support.pipelines import install

STEPS = "steps: [{id: a, map: 1}]"
RULE = "[notifications]\ngroups.g = []\nrules = [{group = 'g', pipeline = '%s'}]"


@pytest.mark.parametrize(
    ("ages", "age"),
    [
        ({"Payroll": "forever"}, FOREVER),
        ({"Payroll": "9d"}, 9 * DAY),
        ({"Payroll": "1d"}, 5 * DAY),
        ({"Payroll": "forever", "payroll": "1d"}, DAY),
    ],
)
def test_a_name_in_other_letter_case_keeps_runs_and_deletes_none(ages, age):
    retention = Retention.model_validate({"default": "5d", "pipelines": ages})
    assert retention.age_of("payroll", Kind.PIPELINE) == age


@pytest.mark.parametrize(
    ("settings", "is_fault"),
    [
        ("retention.pipelines.payrol = 'forever'", True),
        ("retention.pipelines.Payroll = 'forever'", False),
        ("retention.pipelines.Payroll = '1d'", True),
        (RULE % "payrol", True),
        (RULE % "Payroll", True),
        (RULE % "payrol*", False),
        (RULE % "backup", False),
        (RULE % "payroll2", False),
    ],
)
async def test_check_names_a_near_miss_unless_it_is_a_recorded_job(store, settings, is_fault):
    home = store.home
    await add_run(store, name="payroll2")
    install(home, STEPS, "payroll")
    home.settings.write_text(settings)
    for paths in ([], [home.settings]):
        problems = check(home, paths)[1]
        assert [str(p).endswith("Did you mean payroll?") for p in problems] == [True] * is_fault


def test_check_names_a_near_miss_in_an_after_trigger(home):
    home.create()
    install(home, STEPS, "payroll")
    install(home, f"triggers: [{{after: payrol}}, {{after: reports}}]\n{STEPS}", "report")
    (problem,) = check(home, [])[1]
    assert "after: no pipeline or recorded job is named 'payrol'" in str(problem)
