"""What to try, from the facts of a failure."""

import re

from runglass.formats import words
from runglass.formats.troubles import trouble_in
from runglass.insight.call_advice import advice_for_call, advice_for_trouble
from runglass.insight.failure import Failure
from runglass.model.status import Category, Status
from runglass.model.summary import Claim
from runglass.store.sql import Sql

_PYTHON_FRAME = re.compile(r'\s*File "(?P<file>[^"<]+)", line (?P<line>\d+)')
_NODE_FRAME = re.compile(r"\s+at (?:[^(]*\()?(?:file://)?(?P<file>/[^:()]+):(?P<line>\d+):\d+")
_LIBRARY = re.compile(r"/(?:site-packages|dist-packages|node_modules|lib/python[\d.]+)/")
_CHECK_THE_MACHINE = "Check whether the machine ran out of memory or restarted (dmesg, journalctl)"

# The first that matches the run's error. A group in the pattern fills the same name in the advice.
_BY_ERROR = {
    r"The secret (?P<name>.+?) is not set": "Set {name} for {environment}, then retry.",
    r"There is no field (?P<field>'[^']*').*\(at .*?(?P<place>[^/\s]+\.ya?ml:\d+)": (
        "The data has no field {field}, which {place} expects."
        " Correct that line, or find out why the source no longer sends it."
    ),
    r"Cannot look up .* in a page of HTML": (
        "The answer was a page where data was expected, often one for logging in or maintenance."
        " Read it, and check the URL and the credentials."
    ),
    r"(?P<place>[^/\s]+\.ya?ml:\d+)": "Correct the expression at {place}, then retry.",
    r"passed its limit of (?P<limit>.+) \(limits\.time\)": (
        "It needs more than {limit}. Raise limits.time, or look at the steps for one that hangs."
    ),
    r"\(limits\.output\)": "Raise limits.output, or have the run fetch less at a time.",
    r"\(max_pages\)|leads back to an earlier page": (
        "Check that the step's next or cursor runs out on the last page, or raise max_pages."
    ),
    r"(?:No module named|Cannot find module) (?P<name>'[^']+')": (
        "Install {name} where the job runs, or check which interpreter starts it."
    ),
    r"(?i)no space left|disk (?:is )?full|disk quota": "Free some disk space, then retry.",
    r"MemoryError|out of memory": "It ran out of memory. Have it handle less at a time.",
    r"Killed by SIGKILL": f"Something killed it outright. {_CHECK_THE_MACHINE}.",
    r"Killed by (?P<name>SIG(?:SEGV|BUS|ABRT|ILL|FPE))": (
        "The program itself crashed ({name}). Look for a core dump, or a library that changed."
    ),
    r"Killed by (?P<name>.+)": "Find out who sent {name}: a time limit, a deployment or a person.",
    r"^Cannot start (?P<name>.+?) in ": "Check that {name} is installed and on the runner's PATH.",
    r"(?P<name>\S+) did not end within (?P<limit>.+)": (
        "{name} needs more than {limit}. Raise the step's timeout, or find what it waits for."
    ),
    r"^Needs attention": "A check found something. Look into each of its findings.",
}
_BY_EXIT_CODE = {
    126: "The program can't be executed. Check its permissions (chmod +x) and its first line.",
    127: "A program was not found. Check its name, and the PATH: cron's is shorter than a shell's.",
    137: f"Something killed it outright. {_CHECK_THE_MACHINE}.",
}


def advice_for(sql: Sql, failure: Failure) -> list[str]:
    run = failure.run
    advice: list[str] = advice_for_call(sql, failure) if failure.call else []
    if run.failure_category is Category.RUNNER and not _for_error(failure):
        advice.append(
            Claim(f"The job's own code may be blameless. {_CHECK_THE_MACHINE}, then retry.")
        )
    if not advice:
        advice += filter(None, (_for_error(failure), _for_crash(failure)))
    if not advice and run.status is not Status.STOPPED:
        advice.append(_without_a_lead(failure))
    if run.unknown_writes and run.is_pipeline:
        advice.insert(
            0,
            f"Look in the other system for the {words.count(run.unknown_writes, 'write')} of"
            " unknown outcome. Mark each as done or to be sent again, in the retry dialog or with:"
            f" runglass writes {run.id}",
        )
    return advice


def _for_error(failure: Failure) -> Claim | None:
    run = failure.run
    for pattern, advice in _BY_ERROR.items():
        if found := re.search(pattern, (run.error or "")[:1000]):
            text = advice.format(environment=run.environment, **found.groupdict())
            return Claim(text, line=failure.line)
    if trouble := trouble_in(run.error or ""):
        # With a database, say, or any other call that was not recorded.
        return Claim(advice_for_trouble(failure, trouble), line=failure.line)
    if run.exit_code in _BY_EXIT_CODE:
        return Claim(_BY_EXIT_CODE[run.exit_code], line=failure.line)
    return None


def _for_crash(failure: Failure) -> Claim | None:
    """The innermost line of the job's own code, in a stack trace that ends in the run's error."""
    raised = re.search(r"\b[A-Z]\w*(?:Error|Exception)\b", (failure.run.error or "")[:1000])
    if not raised:
        return None
    nearby = failure.nearby
    for index in reversed(nearby):
        if not re.match(rf"[\w.]*{raised[0]}\b", nearby[index]):
            continue
        # Python prints its frames above the error, and Node below it.
        for pattern, direction in ((_PYTHON_FRAME, -1), (_NODE_FRAME, 1)):
            at = index + direction
            while nearby.get(at, "")[:1].isspace():
                if (frame := pattern.match(nearby[at])) and not _LIBRARY.search(frame["file"]):
                    place = f"{frame['file']}, line {frame['line']}"
                    return Claim(f"{raised[0]} was raised at {place}. Start there.", line=at)
                at += direction
    return None


def _without_a_lead(failure: Failure) -> Claim:
    if failure.run.failure_category is Category.SETUP:
        text = "A retry alone won't help: correct what the error names, then retry."
    elif failure.run.status is Status.WARNINGS and failure.run.operations:
        text = "Look at each item that did not succeed."
    elif failure.line is None:
        last = max(failure.nearby, default=None)
        lead = "It logged nothing." if last is None else "Its log holds no error; read how it ends."
        return Claim(f"The recorded facts don't show why it failed. {lead}", line=last)
    else:
        text = "The recorded facts show no more than this. Read the log up to its last error."
    return Claim(text, line=failure.line)
