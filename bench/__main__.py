"""Builds the data once, then prints the tables of docs/performance.md."""

import argparse
import os
import sys
import tempfile
import traceback
from contextlib import ExitStack
from pathlib import Path

from bench import features, homes, keys, recording, viewing
from bench.rows import Bench, Row

PEERS = ("Beside the peers", "Work", "runglass", "Beside", "Better by", "Goal", "")
VIEWS = ("Opening a view for the first time", "View", "Answers", "First data", "All of it", "")
KEYS = ("Keys while a job logs 50,000 lines a second", "Keys", "Answers (p95)", "Still (p95)", "")
PAYLOAD = ("A large payload", "Work", "Slowest answer", "Done", "")
OTHERS = ("Other features", "Work", "Time")
# In the order of measuring. Those with a busy job come last, since they leave lines to index.
MEASUREMENTS = {
    measure.__name__: (measure, table)
    for measure, table in (
        (viewing.first_rows, PEERS),
        (viewing.long_log, PEERS),
        (viewing.live_line, PEERS),
        (viewing.many_calls, PEERS),
        (viewing.large_payload, PEERS),
        (viewing.search, PEERS),
        (keys.views, VIEWS),
        (keys.payload_keys, PAYLOAD),
        (recording.orchestrators, PEERS),
        (recording.overhead, PEERS),
        (features.commands, OTHERS),
        (features.mcp, OTHERS),
        (features.growth, OTHERS),
        (features.upkeep, OTHERS),
        (keys.history_keys, PEERS),
        (keys.keys, KEYS),
    )
}
ON_POSTGRESQL = ["first_rows", "long_log", "live_line", "search", "views", "commands"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"only these of: {', '.join(MEASUREMENTS)}")
    parser.add_argument("--runs", type=int, default=1_000_000)
    parser.add_argument(
        "--folder", type=Path, default=Path(tempfile.gettempdir()) / "runglass-bench"
    )
    parser.add_argument("--postgres", action="store_true", help="on a copy in PostgreSQL")
    options = parser.parse_args()

    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    folder = options.folder.absolute() / str(options.runs)
    homes.prepare(folder, options.runs)
    tables = {table: [] for table in (PEERS, VIEWS, KEYS, PAYLOAD, OTHERS)}
    failed = False
    with tempfile.TemporaryDirectory(dir=folder) as scratch, ExitStack() as servers:
        os.environ["XDG_STATE_HOME"] = os.environ["XDG_CONFIG_HOME"] = scratch
        bench, known = Bench(folder, Path(scratch), options.runs), MEASUREMENTS
        if options.postgres:
            from bench import postgres

            bench = servers.enter_context(postgres.prepared(folder, Path(scratch), options.runs))
            known = {name: MEASUREMENTS[name] for name in ON_POSTGRESQL}
            known |= {
                own.__name__: (own, OTHERS) for own in (postgres.migration, postgres.draining)
            }
        for measure, table in (known[name] for name in options.names or known):
            try:
                for row in measure(bench):
                    tables[table].append(Row.brief(row) if table is OTHERS else str(row))
                    print(tables[table][-1], file=sys.stderr, flush=True)
            except Exception:  # One that fails should not cost the figures of the rest.
                failed = True
                traceback.print_exc()
    for (title, *columns), rows in tables.items():
        if rows:
            heading = f"| {' | '.join(columns)} |".replace("|  |", "| |")
            print(f"## {title}\n", heading, "|---" * len(columns) + "|", *rows, "", sep="\n")
    sys.exit(failed)


if __name__ == "__main__":
    main()
