"""What orchestrators and CI systems mean by their spans."""

from runglass.capture.importers.otlp.signals import Span, first
from runglass.capture.importers.otlp.wire import Attributes
from runglass.formats import words
from runglass.model.status import Status

_JOB_NAMES = (
    *("cicd.pipeline.name", "ci.pipeline.name", "airflow.dag_id", "n8n.workflow.name"),
    *("prefect.flow.name", "prefect.deployment.name", "celery.task_name"),
)
_RUN_SPANS = ("dag_run.", "workflow.execute", "BUILD ")
_INNER_SPANS = ("task_run.", "node.execute")
_RESULTS = ("cicd.pipeline.result", "ci.pipeline.run.result", "celery.state")
_TASK_RESULT = "cicd.pipeline.task.run.result"
_TOKENS = (("input", "prompt"), ("output", "completion"))
"""Each count's name, and its former one."""
_STATUSES = {
    **dict.fromkeys(("failure", "error", "timeout"), Status.FAILED),
    **dict.fromkeys(("cancellation", "aborted", "revoked"), Status.STOPPED),
    **dict.fromkeys(("skip", "not_built"), Status.SKIPPED),
    **dict.fromkeys(("unstable", "retry"), Status.WARNINGS),
}


def service(resource: Attributes) -> str:
    name = first(resource, "service.name")
    return "" if name.startswith("unknown_service") else name


def environment(resource: Attributes) -> str:
    return first(resource, "deployment.environment.name", "deployment.environment")


def job_name(span: Span) -> str:
    """A name that stays the same from one run of the job to the next."""
    if name := span.get(*_JOB_NAMES):
        return name
    if "prefect.run.type" in span.attributes:
        # Prefect's own server labels no span with the flow, and a run's name is random.
        return service(span.resource) or span.name
    method = first(span.attributes, "http.request.method", "http.method")
    if method and span.name in (method, f"HTTP {method}", "HTTP"):
        # A path would give each id in it a name of its own.
        host = words.host(first(span.attributes, "url.full", "http.url"))
        return f"{span.name} {first(span.attributes, 'http.route', 'url.template') or host}".strip()
    return span.name.removeprefix("dag_run.").removeprefix("BUILD ")


def step_name(span: Span) -> str:
    named = first(span.attributes, "n8n.node.name", "cicd.pipeline.task.name")
    return named or span.name.removeprefix("task_run.")


def status(span: Span) -> Status:
    reported = _STATUSES.get(first(span.attributes, _TASK_RESULT, *_RESULTS).lower())
    return reported or (Status.FAILED if span.failed else Status.SUCCESS)


def rank(span: Span) -> int:
    """The span with the lowest rank speaks for the run."""
    if not span.parent:
        # One that only put a task on a queue says nothing of how the task went.
        return 2 if span.kind == "producer" else 0
    return 1 if _is_run(span) else 3


def is_last_word(span: Span) -> bool:
    """Whether no span above this one is sure to come."""
    if not span.parent or _is_run(span):
        return True
    inner = span.name.startswith(_INNER_SPANS) or span.attributes.get("prefect.run.type") == "task"
    return not (inner or span.parent_is_local or "cicd.pipeline.task.name" in span.attributes)


def tokens(span: Span) -> int | None:
    """An agent's span repeats the sum of its calls' tokens, so it is not counted."""
    if "agent" in first(span.attributes, "gen_ai.operation.name"):
        return None
    counts = [
        span.attributes.get(
            f"gen_ai.usage.{name}_tokens", span.attributes.get(f"gen_ai.usage.{former}_tokens")
        )
        for name, former in _TOKENS
    ]
    known = [count for count in counts if isinstance(count, int) and 0 <= count < 10**12]
    return sum(known) if known else None


def _is_run(span: Span) -> bool:
    return (
        span.name.startswith(_RUN_SPANS)
        or span.attributes.get("prefect.run.type") == "flow"
        or bool(first(span.attributes, *_RESULTS))
    )
