"""`search`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from runglass.cli import output
from runglass.cli.base import Command, json_option, limit_option, with_store
from runglass.formats import words
from runglass.insight import documents
from runglass.model import filters
from runglass.model.errors import InputError
from runglass.model.search import Hit, Mode

if TYPE_CHECKING:
    from runglass.store.database import Store

_LEAD_CHARACTERS = 12


@click.command("search", cls=Command)
@click.argument("arguments", nargs=-1, required=True, metavar="TEXT [KEY:VALUE]...")
@click.option("--parts", is_flag=True, help="Also match inside words. It reads everything.")
@click.option("--regex", is_flag=True, help="TEXT is a regular expression. It reads everything.")
@click.option("--filter", "more_terms", default="", help="Only in these runs, as for ls.")
@json_option
@limit_option(200)
@with_store
async def search_command(
    store: "Store",
    arguments: Sequence[str],
    parts: bool,
    regex: bool,
    more_terms: str,
    as_json: bool,
    limit: int,
) -> None:
    """Find text in every run, step, log line, payload, call and operation.

    It matches whole words, in any case, and lists the matches in time order. Past the limit,
    those of the newest runs are kept. Terms such as since:2d narrow it to some runs.

    \b
    Example:
      runglass search ORD-4821937
      runglass search connection refused since:7d env:production
      runglass search --regex 'INV-\\d+ (void|late)' --filter order
    """
    from runglass.formats.needle import Needle
    from runglass.store import indexer
    from runglass.store.search import search

    if parts and regex:
        raise InputError("Choose either --parts or --regex")
    terms = [argument for argument in arguments[1:] if filters.is_term(argument)]
    text = " ".join([arguments[0], *(word for word in arguments[1:] if word not in terms)])
    needle = Needle(text, Mode.REGEX if regex else Mode.PARTS if parts else Mode.WORDS)
    narrowing = " ".join([*terms, more_terms]).strip()
    wanted = filters.parse_finished(narrowing)
    await indexer.start_if_due(store)
    with output.Progress("Searching") as shown:
        found = await store.scan(search, needle, wanted, limit, lambda so: shown.show(so.progress))
    if as_json:
        output.json_lines(map(documents.of_hit, found.hits))
    elif found.hits:
        titles = ("TIME", "RUN", "NAME", "STEP", "WHERE", "MATCH")
        output.table(titles, [*map(_row, found.hits)], spare=("STEP", "TIME"))
    else:
        advice = " --parts also looks inside words." * (needle.mode is Mode.WORDS)
        among = f" among the runs that match {narrowing}" if narrowing else ""
        output.say_line(f"Nothing holds “{text}”{among}.{advice}")
    if found.more:
        output.say(
            f"The newest {words.count(limit, 'match', 'matches')}; --limit 0 lists them all."
        )


def _row(hit: Hit) -> list[output.Cell]:
    match = hit.match.led_by(_LEAD_CHARACTERS) if output.is_terminal() else hit.match
    when = (words.moment(hit.time), "dim")
    return [when, str(hit.run.id), hit.run.name, hit.step_name or "", hit.label, match.excerpt]
