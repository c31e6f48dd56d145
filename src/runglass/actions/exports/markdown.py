"""An incident note, ready to paste into a ticket. Recorded text is never read as Markdown."""

import re
from collections.abc import Iterable, Sequence

from runglass.formats import calls, media, words
from runglass.formats.curl import command_for
from runglass.formats.display import plain, plain_block, strip_colour
from runglass.model import times
from runglass.model.errors import InputError
from runglass.model.runs import Run
from runglass.model.status import Status
from runglass.model.summary import Summary, cited
from runglass.model.transactions import Response, header
from runglass.store import logs, runs, transactions
from runglass.store.sql import Sql

_MAX_STEPS = 30
_MAX_COMMAND_CHARACTERS = 20_000
_QUOTED_CHARACTERS = 2000
_LINES_BEFORE = 15
_LINES_AFTER = 25
_SPECIAL = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|#$|(?<=^\d)[.)]")


def note(sql: Sql, run: Run, summary: Summary) -> str:
    told = summary.sections()
    answer = summary.explanation
    blocks = [
        f"# {_text(f'Run {run.id}: {run.name}')}",
        _text(summary.headline),
        _table(("Run", str(run.id)), _facts(run, summary)),
        *_section("Cause", [_text(cited(cause)) for cause in told.pop("Cause", ())]),
        *(block for title, lines in told.items() for block in _section(title, _list(lines))),
        *(_section(_text(answer.caption), [_fenced(plain_block(answer.text))]) if answer else []),
        *_section("The call", _call(sql, run, summary.call) if summary.call else []),
        *_section("Steps", _steps(sql, run)),
        *_section("Log", _log(sql, run, summary.line)),
    ]
    return "\n\n".join(blocks) + "\n"


def _facts(run: Run, summary: Summary) -> list[tuple[str, str]]:
    writes = f"{summary.writes_done:,} done, {summary.writes_unknown:,} unknown"
    facts = {
        "Status": run.status,
        "Group": run.group,
        "Environment": run.environment,
        "Trigger": run.trigger,
        "Triggered at": times.iso(run.queued_at),
        "Run time": words.duration(run.duration_ms),
        "Host": run.host,
        "Revision": run.revision,
        "Exit code": run.exit_code,
        "Retry of": run.retry_of,
        "Retried in": run.retried_in,
        "Writes": writes if summary.writes_done or summary.writes_unknown else None,
    }
    return [(name, str(value)) for name, value in facts.items() if value not in (None, "")]


def _call(sql: Sql, run: Run, n: int) -> list[str]:
    call = transactions.get(sql, run.id, n)
    blocks = [_text(f"Call {n}: {calls.log_message(call)}")]
    try:
        command = command_for(call)
    except InputError as error:
        blocks.append(_text(str(error)))
    else:
        if len(command.text) > _MAX_COMMAND_CHARACTERS:
            blocks.append(
                f"Its command is too long to show: `runglass curl {run.id} {n}` prints it."
            )
        else:
            if command.variables:
                names = ", ".join(f"`{name}`" for name in command.variables)
                blocks.append(f"Secrets are left out. To repeat the call, first set {names}.")
            blocks.append(_fenced(command.text, "sh"))
    return [*blocks, *(_reply(call.response) if call.response else [])]


def _reply(response: Response) -> list[str]:
    data, media_type = response.body.data, header(response.headers, "content-type")
    if not data or media.shape_of(data, media_type) is media.Shape.BINARY:
        return []
    text = media.decode(data[: 4 * _QUOTED_CHARACTERS + 4], media_type)
    lead = "The response:" if len(text) <= _QUOTED_CHARACTERS else "The start of the response:"
    return [lead, _fenced(plain_block(text[:_QUOTED_CHARACTERS]))]


def _steps(sql: Sql, run: Run) -> list[str]:
    steps = [step for step in runs.steps(sql, run) if step.number]
    troubled_first = sorted(steps, key=lambda step: step.status is Status.SUCCESS)
    rows = [
        (
            step.name,
            step.status,
            words.duration(step.duration_ms),
            *(f"{count:,}" for count in (step.items_in, step.items_out, step.items_failed)),
            words.shorten(step.error or "", 200),
        )
        for step in sorted(troubled_first[:_MAX_STEPS], key=lambda step: step.number)
    ]
    titles = ("Step", "Status", "Time", "In", "Out", "Failed", "Error")
    more = [f"And {len(steps) - len(rows):,} more."] if len(steps) > len(rows) else []
    return [_table(titles, rows), *more] if rows else []


def _log(sql: Sql, run: Run, line: int | None) -> list[str]:
    start = max(0, (run.log_lines if line is None else line) - _LINES_BEFORE)
    shown = [
        f"{times.iso(logged.time)[11:-1]} {logged.level.word:<7} "
        + words.shorten(plain(strip_colour(logged.message)), 300)
        for logged in logs.read(sql, run.id, start, _LINES_BEFORE + _LINES_AFTER)
    ]
    lead = f"Lines {start + 1:,} to {start + len(shown):,} of {run.log_lines:,}, with times in UTC."
    return [lead, _fenced("\n".join(shown))] if shown else []


def _section(title: str, blocks: list[str]) -> list[str]:
    return [f"## {title}", *blocks] if blocks else []


def _list(items: Sequence[str]) -> list[str]:
    return ["\n".join(f"- {_text(cited(item))}" for item in items)] if items else []


def _table(titles: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    cells = [titles, ["---"] * len(titles), *(map(_text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _text(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", plain(strip_colour(text)).strip())


def _fenced(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
