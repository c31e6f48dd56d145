"""All the operations that match a filter, in pages or as CSV."""

import csv
import io
from collections.abc import AsyncIterator

from runglass.formats.records import spreadsheet_cell
from runglass.insight import documents
from runglass.model.filters import Filter
from runglass.model.operations import ListedOperation
from runglass.store import all_operations
from runglass.store.database import Store

_PAGE = 2000
_COLUMNS = (
    *("time", "run", "pipeline", "environment", "step", "step_type"),
    *("item", "outcome", "error_type", "detail", "call"),
)


async def matching_operations(
    store: Store, wanted: Filter, limit: int = 0
) -> AsyncIterator[list[ListedOperation]]:
    left, after = limit or 2**62, None
    while left and (page := await store.scan(all_operations.page, wanted, min(left, _PAGE), after)):
        yield page
        if len(page) < _PAGE:
            return
        left, after = left - len(page), page[-1].position


def csv_heading() -> bytes:
    # Without a byte order mark, Excel does not read the file as UTF-8.
    return f"{','.join(_COLUMNS)}\r\n".encode("utf-8-sig")


def csv_rows(page: list[ListedOperation]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(
        [spreadsheet_cell(document[column]) for column in _COLUMNS]
        for document in map(documents.of_operation, page)
    )
    return text.getvalue().encode()
