"""The JSON that scripts read. Its field names are a contract: add to them, never rename them."""

from typing import Any

from runglass.model import times
from runglass.model.comparison import Comparison
from runglass.model.logs import LogLine
from runglass.model.operations import ListedOperation
from runglass.model.payloads import Payload
from runglass.model.problems import Problem
from runglass.model.runs import Run, Step
from runglass.model.search import Hit, Place
from runglass.model.stats import Figures, News, Stats
from runglass.model.summary import Summary, links_of
from runglass.model.transactions import TransactionRow

Document = dict[str, Any]
StepNames = dict[int, str]


def step_names(steps: list[Step]) -> StepNames:
    return {step.number: step.name for step in steps}


def moment(time: int | None) -> str | None:
    return None if time is None else times.iso(time)


def of_run(run: Run, score: int | None) -> Document:
    return {
        "id": run.id,
        "name": run.name,
        "group": run.group,
        "kind": run.kind,
        "environment": run.environment,
        "status": run.status,
        "trigger": run.trigger,
        "priority": run.priority,
        "revision": run.revision,
        "queued_at": moment(run.queued_at),
        "started_at": moment(run.started_at),
        "finished_at": moment(run.finished_at),
        "duration_ms": run.duration_ms,
        "cpu_ms": run.cpu_ms,
        "data_bytes": run.data_bytes,
        "tokens": run.tokens,
        "score": score,
        "ok_operations": run.ok_operations,
        "failed_operations": run.failed_operations,
        "error": run.error,
        "failure_category": run.failure_category,
        "exit_code": run.exit_code,
        "attempt": run.attempt,
        "retry_of": run.retry_of,
        "retried_in": run.retried_in,
        "rerun_of": run.rerun_of,
        "from_step": run.from_step,
        "next_retry_at": moment(run.next_retry_at),
        "host": run.host,
    }


def of_step(step: Step) -> Document:
    return {
        "n": step.number,
        "id": step.name,
        "name": step.name,
        "type": step.type,
        "status": step.status,
        "parent": step.parent,
        "started_at": moment(step.started_at),
        "finished_at": moment(step.finished_at),
        "duration_ms": step.duration_ms,
        "items_in": step.items_in,
        "items_out": step.items_out,
        "items_failed": step.items_failed,
        "error": step.error,
    }


def of_payload(payload: Payload, names: StepNames) -> Document:
    return {"n": payload.n, "step": names.get(payload.step), "size": payload.size}


def of_transaction(call: TransactionRow, names: StepNames) -> Document:
    return {
        "n": call.n,
        "step": names.get(call.step),
        "method": call.method,
        "url": call.url,
        "status": call.status,
        "duration_ms": call.duration_ms,
        "attempt": call.attempt,
        "failed": call.failed,
        "error": call.error,
    }


def of_line(line: LogLine, names: StepNames) -> Document:
    return {
        "time": times.iso(line.time),
        "level": line.level.word,
        "step": names.get(line.step),
        "message": line.message,
        "call": line.call,
    }


def of_problem(problem: Problem) -> Document:
    return {
        "id": problem.id,
        "cause": problem.cause,
        "runs": problem.runs,
        "first_seen": moment(problem.first_seen),
        "last_seen": moment(problem.last_seen),
        "unresolved": problem.unresolved,
        "recovered": problem.recovered,
        "state": problem.state,
        "category": problem.category,
        "remote": problem.remote,
        "pipelines": problem.pipelines,
        "last_run": problem.last_run,
        "trend": problem.trend,
        "trend_since": moment(problem.trend_since),
        "filter": problem.filter,
    }


def of_comparison(comparison: Comparison) -> Document:
    return {
        "run": comparison.run.id,
        "other": comparison.other and comparison.other.id,
        "changes": [
            {"area": change.area, "text": change.text, "weight": change.weight}
            | {"step": change.step, "call": change.call, "line": change.line}
            for change in comparison.changes
        ],
        "definition": "\n".join(comparison.definition) or None,
        "steps": [
            {"other": then and of_step(then), "run": now and of_step(now)}
            for then, now in comparison.steps
        ],
        "notes": comparison.notes,
    }


def of_summary(summary: Summary) -> Document:
    answer = summary.explanation
    return {
        "headline": summary.headline,
        "cause": summary.cause,
        "advice": " ".join(summary.advice) or None,
        "changes": summary.changes,
        "writes": {"done": summary.writes_done, "unknown": summary.writes_unknown},
        "results": summary.results,
        "told": summary.told,
        "expired": summary.expired,
        "call": summary.call,
        "line": summary.line,
        "category": summary.category,
        "safety": summary.safety,
        "claims": [
            {"section": title, "text": text} | dict(links_of(text))
            for title, lines in summary.sections().items()
            for text in lines
        ],
        "explanation": answer
        and {"model": answer.model, "time": moment(answer.time), "text": answer.text},
    }


def of_hit(hit: Hit) -> Document:
    in_call = hit.place in (Place.REQUEST, Place.RESPONSE)
    return {
        "time": times.iso(hit.time),
        "run": hit.run.id,
        "pipeline": hit.run.name,
        "step": hit.step_name,
        "where": "transaction" if in_call else hit.place,
        "side": hit.place if in_call else None,
        "n": hit.n,
        "call": hit.call,
        "match": hit.match.text,
        "excerpt": hit.match.excerpt,
    }


def of_operation(listed: ListedOperation) -> Document:
    operation = listed.operation
    return {
        "time": times.iso(operation.time),
        "run": listed.run.id,
        "pipeline": listed.run.name,
        "environment": listed.run.environment,
        "n": operation.n,
        "step": listed.step,
        "step_type": listed.step_type,
        "item": operation.item,
        "outcome": operation.outcome,
        "error_type": operation.error_type,
        "detail": operation.detail,
        "call": operation.call,
        "write": operation.is_write,
    }


def of_stats(stats: Stats, news: News | None) -> Document:
    def of_figures(figures: Figures) -> Document:
        return {
            "runs": figures.runs,
            "outcomes": dict(figures.outcomes),
            "success_rate": figures.success_rate,
            "median_ms": figures.median_ms,
            "p95_ms": figures.p95_ms,
        }

    return {
        "since": moment(stats.since),
        "until": moment(stats.until),
        **of_figures(stats.total),
        "days": [
            {"day": day.isoformat(), "runs": outcomes.total(), "outcomes": dict(outcomes)}
            for day, outcomes in stats.days.items()
        ],
        "pipelines": [{"name": p.name, **of_figures(p), "score": p.score} for p in stats.pipelines],
        "problems": [of_problem(problem) for problem in stats.problems],
        "new": news
        and {
            "since": moment(news.since),
            "runs": news.runs.runs,
            "outcomes": dict(news.runs.outcomes),
            "ended_badly": news.ended_badly,
            "problems": [of_problem(problem) for problem in news.problems],
        },
    }
