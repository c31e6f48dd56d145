"""Searching everything. The index rules documents out; the stored text decides what matches."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import groupby

from runglass.formats.needle import Needle
from runglass.model.filters import Filter
from runglass.model.runs import RUN_LEVEL, Run
from runglass.model.search import Hit, Place, Results
from runglass.store import history, logs, runs, search_sources
from runglass.store.search_index import watermark
from runglass.store.search_sources import TABLES, Document, Passage, Source
from runglass.store.sql import Sql, number_list

FEW_DOCUMENTS = 30_000
"""Up to this many candidates lead to their runs. With more, the history is walked instead."""
WIDEST_GAP = 1000
"""Passing over this many entries of the index costs about as much as asking it again."""

_FIRST_PAGE, _LARGEST_PAGE = 16, 1024

_Page = tuple[list[int], list[Document], float]
"""Runs, newest first; their documents that may match; the share of the work done after them."""


def search(
    sql: Sql,
    needle: Needle,
    wanted: Filter,
    limit: int = 0,
    report: Callable[[Results], None] = lambda _: None,
) -> Results:
    """All matches, or `limit` of them from the newest runs that have any.

    `report` is given what has been found whenever the search is another percent further.
    """
    room = (limit or 2**62) + 1
    found: list[Hit] = []
    begun = reported = 0.0
    for run_ids, documents, ended in _pages(sql, needle, wanted):
        rank = {run_id: place for place, run_id in enumerate(run_ids)}
        documents.sort(key=lambda d: (d.source, rank[d.run_id], -d.key))
        reader, new, read = _Reader(sql, needle), list[Hit](), 0
        # Each source may fill the room, so that the newest of all of them can be kept.
        for _, of_source in groupby(documents, key=lambda d: d.source):
            enough = len(new) + room - len(found)
            for document in of_source:
                new += reader.hits(document)
                read += 1
                if len(new) >= enough:
                    break
                if (progress := begun + (ended - begun) * read / len(documents)) > reported + 0.01:
                    report(_results(found, limit, reported := progress))
        found += sorted(new, key=lambda hit: (-rank[hit.run.id], hit.position), reverse=True)
        if len(found) >= room:
            break
        if ended < 1 and (ended > reported + 0.01 or len(new) * 2 > len(found)):
            report(_results(found, limit, reported := ended))
        begun = ended
    return _results(found, limit, 1.0)


def _results(found: list[Hit], limit: int, progress: float) -> Results:
    kept = found[: limit or None]
    return Results(sorted(kept, key=lambda hit: hit.position), len(kept) < len(found), progress)


def _pages(sql: Sql, needle: Needle, wanted: Filter) -> Iterator[_Page]:
    candidates = _few_candidates(sql, needle.words) if needle.words else None
    if candidates is None:
        yield from _walk(sql, needle.words, wanted)
        return
    by_run: dict[int, list[Document]] = defaultdict(list)
    for document in candidates:
        by_run[document.run_id].append(document)
    selection = history.select(sql, wanted)
    condition = " AND ".join([selection.tallied(), *selection.conditions])
    run_ids = sql.column(
        f"SELECT id FROM runs NOT INDEXED WHERE id IN ({number_list(by_run)}) AND {condition}"
        " ORDER BY queued_at DESC, id DESC"
    )
    start, size = 0, _FIRST_PAGE
    while page := run_ids[start : start + size]:
        start, size = start + len(page), min(2 * size, _LARGEST_PAGE)
        yield page, [d for run_id in page for d in by_run[run_id]], start / len(run_ids)


def _few_candidates(sql: Sql, words: Collection[bytes]) -> set[Document] | None:
    """Those that the index names, and those that it has not reached. None if they are many."""
    most = f"LIMIT {FEW_DOCUMENTS + 1}"
    named = sql.connection.words.holding(sql, words, 0, 2**62, FEW_DOCUMENTS + 1)
    unindexed_runs = sql.column(
        f"SELECT run_id FROM search_waiting UNION ALL SELECT id FROM runs WHERE id > :mark {most}",
        mark=watermark(sql, "runs"),
    )
    if max(len(named), len(unindexed_runs)) > FEW_DOCUMENTS:
        return None
    found = set(search_sources.run_documents(sql, unindexed_runs))
    loose = sql.rows("SELECT run_id, id FROM log_chunks WHERE loose = 1")
    found.update(Document(run_id, Source.LOG, key) for run_id, key in loose)
    for source, table in TABLES.items():
        rows = sql.rows(
            f"SELECT run_id, id FROM {table} WHERE id > :mark {most}", mark=watermark(sql, table)
        )
        if len(rows) > FEW_DOCUMENTS:
            return None
        found.update(Document(run_id, source, key) for run_id, key in rows)
    rows = sql.rows(
        f"SELECT run_id, source, key FROM search_documents WHERE id IN ({number_list(named)})"
    )
    return found.union(Document(run_id, Source(source), key) for run_id, source, key in rows)


def _walk(sql: Sql, words: Collection[bytes], wanted: Filter) -> Iterator[_Page]:
    total, done, size, position = history.count(sql, wanted), 0, _FIRST_PAGE, None
    while page := history.positions(sql, wanted, size, older_than=position):
        run_ids = [run_id for _, run_id in page]
        ruled_out = _ruled_out(sql, words, run_ids) if words else set()
        documents = [d for d in search_sources.documents_of(sql, run_ids) if d not in ruled_out]
        done, size, position = done + len(page), min(2 * size, _LARGEST_PAGE), page[-1]
        yield run_ids, documents, done / total


def _ruled_out(sql: Sql, words: Collection[bytes], run_ids: list[int]) -> set[tuple[int, ...]]:
    """The runs' documents that are indexed, and lack a word."""
    rows = sql.rows(
        "SELECT id, run_id, source, key FROM search_documents"
        f" WHERE run_id IN ({number_list(run_ids)})"
    )
    holding: set[int] = set()
    for low, high in _stretches(row[0] for row in rows):
        holding.update(sql.connection.words.holding(sql, words, low, high, 2**62))
    return {row[1:] for row in rows if row[0] not in holding}


def _stretches(ids: Iterable[int]) -> list[tuple[int, int]]:
    """Those of one run may lie half the index apart, if it was built all at once."""
    found: list[tuple[int, int]] = []
    for each in sorted(ids):
        is_near = found and each - found[-1][1] <= WIDEST_GAP
        found.append((found.pop()[0] if is_near else each, each))
    return found


class _Reader:
    """Turns documents into hits: one for each line, payload, request, response and so on."""

    def __init__(self, sql: Sql, needle: Needle) -> None:
        self._sql = sql
        self._needle = needle
        self._runs: dict[int, tuple[Run, dict[int, tuple[str, int | None]]]] = {}
        self._seen: set[tuple[int, Place, int | None]] = set()

    def hits(self, document: Document) -> list[Hit]:
        if document.source is Source.OPERATIONS and not self._needle.may_be_in(
            search_sources.whole_text(self._sql, document)
        ):
            return []
        passages = search_sources.passages(self._sql, document)
        if document.source is Source.LOG:
            return [hit for lines in passages for hit in self._lines(document.run_id, lines)]
        if len(passages) > 2 and not self._needle.may_be_in("\n".join(p.text for p in passages)):
            return []
        found = []
        for passage in passages:
            identity = (document.run_id, passage.place, passage.n)
            if identity not in self._seen and (match := self._needle.first(passage.text)):
                self._seen.add(identity)
                run, steps = self._run(document.run_id)
                name, step_time = steps.get(passage.step, (None, None))
                # A payload has no time of its own, and takes its step's.
                time = passage.time or step_time or run.started_at or run.queued_at
                found.append(
                    Hit(
                        run, passage.place, passage.n, time, passage.step, name, match, passage.call
                    )
                )
        return found

    def _lines(self, run_id: int, passage: Passage) -> Iterator[Hit]:
        if not (matches := self._needle.lines(passage.text)):
            return
        run, steps = self._run(run_id)
        first, offsets = passage.n or 1, sorted(matches)
        lines = logs.pick(self._sql, run_id, [first - 1 + offset for offset in offsets])
        for offset, line in zip(offsets, lines, strict=True):
            name = steps.get(line.step, (None, None))[0]
            match = matches[offset]
            yield Hit(run, Place.LOG, first + offset, line.time, line.step, name, match, line.call)

    def _run(self, run_id: int) -> tuple[Run, dict[int, tuple[str, int | None]]]:
        if run_id not in self._runs:
            run = runs.get(self._sql, run_id)
            self._runs[run_id] = (
                run,
                {
                    step.number: (step.name, step.finished_at or step.started_at)
                    for step in runs.steps(self._sql, run)
                    if step.number != RUN_LEVEL
                },
            )
        return self._runs[run_id]
