"""Builds the data once, then prints the table as Markdown."""

import argparse
import os
import tempfile
from pathlib import Path

from bench import features, homes, recording, viewing
from bench.rows import Bench

MEASUREMENTS = {
    measure.__name__: measure
    for measure in (
        viewing.first_rows,
        viewing.long_log,
        viewing.live_line,
        viewing.many_calls,
        viewing.large_payload,
        viewing.search,
        viewing.views,
        recording.orchestrators,
        recording.overhead,
        features.commands,
        features.mcp,
        features.growth,
        features.upkeep,
        viewing.keys_under_load,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"only these of: {', '.join(MEASUREMENTS)}")
    parser.add_argument("--runs", type=int, default=1_000_000)
    parser.add_argument(
        "--folder", type=Path, default=Path(tempfile.gettempdir()) / "runglass-bench"
    )
    options = parser.parse_args()

    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    folder = options.folder.absolute() / str(options.runs)
    homes.prepare(folder, options.runs)
    print("| Work | runglass | Beside | Better by | Goal | |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        os.environ["XDG_STATE_HOME"] = os.environ["XDG_CONFIG_HOME"] = scratch
        for name in options.names or MEASUREMENTS:
            for row in MEASUREMENTS[name](Bench(folder, Path(scratch), options.runs)):
                print(row, flush=True)


if __name__ == "__main__":
    main()
