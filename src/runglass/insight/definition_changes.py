"""What was edited in a pipeline between two runs."""

import json
import re
import shlex
from collections.abc import Iterator
from difflib import unified_diff

from runglass.formats import words
from runglass.model.comparison import Area, Change, Comparison
from runglass.model.errors import NotFoundError
from runglass.model.runs import Run
from runglass.model.status import Kind
from runglass.store import definitions, payloads
from runglass.store.sql import Sql

_MAX_LINES = 3000
_MAX_BYTES = 64 * 1024
_MAX_EDITS = 10
_QUOTED = 110
_HUNK = re.compile(r"@@ -\S+ \+(\d+)")
_STEP_START = re.compile(r"""\s*-[\s{]*id:\s*["']?([\w.-]+)""")


def add_definition_changes(
    sql: Sql, found: Comparison, other: Run, failed_step: str | None
) -> None:
    run = found.run
    if None in (run.revision, other.revision):
        found.changes += _command_changes(sql, other, run)
        return
    if (run.name, run.revision) == (other.name, other.revision):
        return
    lead = f"Revision {other.revision} → {run.revision}"
    before, after = _lines(sql, other), _lines(sql, run)
    if before is None or after is None:
        found.changes.append(Change(Area.DEFINITION, f"{lead}; its text is not stored here", 60))
        return
    if max(len(before), len(after)) > _MAX_LINES:
        found.notes.append(f"Only the first {_MAX_LINES:,} lines of the definitions were compared.")
    before, after = before[:_MAX_LINES], after[:_MAX_LINES]
    found.definition = list(unified_diff(before, after, n=2, lineterm=""))[2:]
    edits = _edits(list(unified_diff(before, after, n=0, lineterm=""))[2:])
    changes = []
    for line, removed, added in edits:
        step = _step_at(after, line)
        blamed = any(f":{n}:" in (run.error or "") for n in range(line, line + len(added)))
        weight = 98 if blamed else 85 if step and step == failed_step else 68
        place = f"line {line}, in step {step}" if step else f"line {line}"
        changes.append(Change(Area.DEFINITION, f"{lead}, {place}: {_told(removed, added)}", weight))
    changes.sort(key=lambda change: -change.weight)
    if before == after:
        changes = [Change(Area.DEFINITION, f"{lead}: no line that can be shown differs", 50)]
    found.changes += changes[:_MAX_EDITS]


def _command_changes(sql: Sql, other: Run, run: Run) -> Iterator[Change]:
    """A recorded command's definition is its command line and its folder."""
    if {other.kind, run.kind} != {Kind.COMMAND}:
        return
    try:
        stored = [json.loads(payloads.get(sql, r.id, 1, _MAX_BYTES).data) for r in (other, run)]
        then, now = ({"command": shlex.join(s["argv"]), "folder": str(s["cwd"])} for s in stored)
    except (NotFoundError, ValueError, KeyError, TypeError):
        return
    for what in then:
        if then[what] != now[what]:
            # A date or an id among the arguments differs every time.
            is_routine = re.sub(r"\d+", "", then[what]) == re.sub(r"\d+", "", now[what])
            text = f"The {what} {_told([then[what]], [now[what]])}"
            yield Change(Area.DEFINITION, text, 10 if is_routine else 68)


def _lines(sql: Sql, run: Run) -> list[str] | None:
    if run.is_imported:
        return None  # Its revisions were numbered in another home.
    try:
        return definitions.get(sql, run.name, run.revision).revision.source.splitlines()
    except NotFoundError:
        return None


def _edits(diff: list[str]) -> list[tuple[int, list[str], list[str]]]:
    """(line, removed, added), without the edits that only touch comments and blank lines."""
    edits: list[tuple[int, list[str], list[str]]] = []
    for line in diff:
        if hunk := _HUNK.match(line):
            edits.append((max(1, int(hunk[1])), [], []))
        else:
            _, removed, added = edits[-1]
            (removed if line.startswith("-") else added).append(line[1:].strip())
    return [edit for edit in edits if _code(edit[1]) or _code(edit[2])]


def _code(lines: list[str]) -> str:
    return " ".join(line for line in lines if line and not line.startswith("#"))


def _told(removed: list[str], added: list[str]) -> str:
    old, new = _code(removed), _code(added)
    if not (old and new):
        return f"“{words.shorten(old or new, _QUOTED)}” was {'removed' if old else 'added'}"
    same = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), 0)
    if same > _QUOTED // 2:
        old, new = (f"…{text[same - _QUOTED // 4 :]}" for text in (old, new))
    return f"“{words.shorten(old, _QUOTED)}” became “{words.shorten(new, _QUOTED)}”"


def _step_at(lines: list[str], number: int) -> str | None:
    for line in reversed(lines[:number]):
        if start := _STEP_START.match(line):
            return start[1]
        if line[:1].isalpha():
            break
    return None
