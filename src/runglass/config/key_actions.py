"""What the explorer's keys do, by the names that `[keys]` in the settings knows them by."""

from typing import NamedTuple

TABS = ("history", "problems", "operations", "notifications", "pipelines", "dashboard")
RUN = ("logs", "payloads", "transactions", "summary")
SCREENS = (*TABS, *RUN, "search", "comparison", "definition", "journal", "delivery")
EVERYWHERE = (*SCREENS, "retry dialog", "run dialog", "dialog")

_RUNS = ("history", "operations", "search", *RUN)
_FAILURES = (*_RUNS, "problems")
_WITH_FAILURES = ("history", "search", "logs", "transactions")
_BODIES = ("payloads", "transactions")
_TEXTS = (*RUN, "definition", "journal")
_MESSAGES = ("notifications", "delivery")
_FILTERED = ("history", "problems", "operations", "notifications", "dashboard", "search")


class Action(NamedTuple):
    keys: str
    """With spaces between them."""
    places: tuple[str, ...]
    does: str


ACTIONS = {
    "down": Action("j", EVERYWHERE, "Move down"),
    "up": Action("k", EVERYWHERE, "Move up"),
    "top": Action("g", EVERYWHERE, "Go to the top"),
    "end": Action("G", EVERYWHERE, "Go to the end"),
    "back": Action("q", EVERYWHERE, "Go back, then quit"),
    "help": Action("?", EVERYWHERE, "Explain the keys and signs"),
    "menu": Action(": ctrl+p", SCREENS, "Find any command by name"),
    "search": Action("S", SCREENS, "Search everything"),
    "copy": Action("y", EVERYWHERE, "Copy the row, the body, or text that was dragged over"),
    "view_copy": Action("V", SCREENS, "Show the last copy as plain text"),
    "write_copy": Action("W", SCREENS, "Write the last copy to a file"),
    "theme": Action("T", SCREENS, "Choose a theme"),
    "times": Action("Z", SCREENS, "Show times in UTC, or local"),
    "next_tab": Action("]", (*TABS, *RUN, "definition"), "Next tab"),
    "previous_tab": Action("[", (*TABS, *RUN, "definition"), "Previous tab"),
    "filter": Action("/", _FILTERED, "Filter the list"),
    "status": Action("t", ("history", "operations", "notifications"), "Filter by status"),
    "environment": Action(
        "i", ("history", "problems", "operations", "dashboard"), "Filter by environment"
    ),
    "select": Action("space", ("history", "notifications"), "Select this row"),
    "select_all": Action("a", ("history", "notifications"), "Select all, or none"),
    "next_group": Action("}", ("history", "dashboard", "journal"), "Older day, or next step"),
    "previous_group": Action("{", ("history", "dashboard", "journal"), "Newer day, or last step"),
    "next_failure": Action("e", _WITH_FAILURES, "Next failure"),
    "previous_failure": Action("E", _WITH_FAILURES, "Previous failure"),
    "curl": Action("c", _FAILURES, "Copy as curl, with secrets as variables"),
    "curl_with_secrets": Action("C", _RUNS, "Copy as curl, secrets included"),
    "retry": Action("r", (*_FAILURES, *_MESSAGES), "Retry, resume or resend"),
    "retry_all": Action("R", ("history",), "Retry every failure that matches"),
    "stop": Action("x", (*_FAILURES, *_MESSAGES), "Stop, cancel or revoke"),
    "compare": Action("d", (*_FAILURES, "comparison"), "Compare with another run"),
    "note": Action("I", _FAILURES, "Copy an incident note"),
    "resolve": Action("M", _FAILURES, "Mark as resolved"),
    "definition": Action("v", _RUNS, "See the run's definition as it was"),
    "fix": Action("F", _RUNS, "Edit its pipeline's file, at the line that failed"),
    "journal": Action("J", _RUNS, "Read the journal; beside a body, make a JSON Schema"),
    "save": Action("s", (*_RUNS, "journal"), "Save or export"),
    "related": Action("o", (*_FAILURES, *_MESSAGES, "comparison"), "Open the related run"),
    "find": Action("/", (*_TEXTS, "pipelines"), "Find text"),
    "next_match": Action("n", _TEXTS, "Next match"),
    "previous_match": Action("N", _TEXTS, "Previous match"),
    "keep": Action("&", ("logs", *_BODIES), "List only what matches"),
    "wrap": Action("w", RUN, "Wrap long lines, or not"),
    "follow": Action("f", ("logs",), "Follow new lines, or pause"),
    "levels": Action("L", ("logs",), "Show all lines, warnings and errors, or errors"),
    "step": Action("t", _BODIES, "Choose a step"),
    "pretty": Action("p", _BODIES, "Pretty or raw"),
    "form": Action("m", _BODIES, "Fields or a folding tree, or raw"),
    "fold": Action("space", (*_BODIES, "journal"), "Fold or unfold"),
    "copy_line": Action("Y", _BODIES, "Copy one line of a body"),
    "keep_schema": Action("P", _BODIES, "Save the schema to the pipeline"),
    "request": Action("h", ("transactions",), "Show the request"),
    "response": Action("l", ("transactions",), "Show the response"),
    "ask_ai": Action("A", ("summary",), "Ask a language model to explain the run"),
    "swap": Action("w", ("comparison",), "Swap the two runs"),
    "match_mode": Action("m", ("search",), "Whole words, parts of words or regex"),
    "regroup": Action("b", ("problems",), "Group by remote host, or by cause"),
    "other_events": Action("e", ("notifications",), "Pipeline events, or global ones"),
    "filter_by": Action("f", ("notifications",), "Choose what to filter by"),
    "test_message": Action("m", ("notifications",), "Send a test message"),
    "run_now": Action("r", ("pipelines",), "Run the pipeline now"),
    "edit": Action("e", ("pipelines",), "Edit its file"),
    "pause": Action("p", ("pipelines",), "Pause or unpause it"),
    "starter": Action("n", ("pipelines",), "Write a starter pipeline"),
    "period": Action("p", ("dashboard",), "Choose a period"),
    "day_before": Action("h", ("dashboard",), "The day before, in the chart"),
    "day_after": Action("l", ("dashboard",), "The day after"),
    "replace_file": Action("ctrl+r", ("dialog",), "Replace the file that a save would overwrite"),
    "from_step": Action("f", ("retry dialog",), "Rerun from a chosen step"),
    "own_revision": Action("o", ("retry dialog",), "The run's own revision, or today's"),
    "repeat_writes": Action("w", ("retry dialog",), "Send the done writes again, or skip them"),
    "mark_done": Action("d", ("retry dialog",), "Mark a write of unknown outcome as done"),
    "mark_unsent": Action("s", ("retry dialog",), "Mark it to be sent again"),
    "mark_all_done": Action("D", ("retry dialog",), "Mark all of them as done"),
    "mark_all_unsent": Action("S", ("retry dialog",), "Mark all to be sent again"),
    "run_environment": Action("e", ("run dialog",), "Choose the environment"),
    "run_input": Action("i", ("run dialog",), "Give JSON input"),
    "dry_run": Action("d", ("run dialog",), "A dry run, or a real one"),
    "run_until": Action("u", ("run dialog",), "Choose the last step"),
}
