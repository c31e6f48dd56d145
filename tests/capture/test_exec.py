import gzip
import os
import signal
import sqlite3
import subprocess
import sys
import termios
from contextlib import closing, suppress
from pathlib import Path

import pytest

from runglass.model.status import Category, Kind, Level, Status, Trigger
from runglass.store import queue, runs
from tests.capture.jobs import executed, python, recorded, start
from tests.support.cli import RUNGLASS, runglass
from tests.support.factories import everything_stored, messages
from tests.support.waiting import until


async def live_run(store, message):
    await until(lambda: store.read(runs.get_many, [1]))

    async def shown():
        return message in await messages(store, 1)

    await until(shown)


async def test_bytes_and_exit_code_pass_through(store):
    data = "caf\u00e9\r\n10%\r100%\n".encode() + b"bad \xff\nno newline"
    script = "cat; echo 'note' >&2; exit 7"
    flags = ("--name", "copy", "--env", "staging")
    found = await executed(store, "sh", "-c", script, flags=flags, input=data, text=False, expect=7)
    assert (found.process.stdout, found.process.stderr) == (data, b"note\n")
    assert sorted(found.messages) == ["100%", "bad \ufffd", "café", "no newline", "note"]
    assert {line.level for line in found.lines} == {Level.INFO}
    run = found.run
    assert (run.name, run.environment, run.kind) == ("copy", "staging", Kind.COMMAND)
    assert (run.trigger, run.status, run.exit_code) == (Trigger.EXEC, Status.FAILED, 7)
    assert run.error == "Exited with code 7: note"


async def test_cpu_time_is_the_commands(store):
    job = python("import time\nwhile time.process_time() < 0.2: pass")
    assert (await executed(store, *job)).run.cpu_ms >= 200


async def test_python_lines_are_live_and_a_split_secret_is_masked(store, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "abcd1234efgh5678")
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    job = """
        import os
        print("ready")
        input("Use " + os.environ["SHOP_TOKEN"][:8])
        print(os.environ["SHOP_TOKEN"][8:])
    """
    with start(*python(job)) as process:
        assert process.stdout.read(18) == b"ready\nUse abcd1234"
        await live_run(store, "ready")
        process.communicate(b"\n")
    assert (await recorded(store)).messages == ["ready", "Use ‹SHOP_TOKEN›"]
    assert b"abcd1234" not in everything_stored(store.home)


def test_one_destination_keeps_the_order_of_both_streams():
    script = "for i in $(seq 300); do echo $i; echo e$i >&2; done"
    with start("sh", "-c", script, stderr=subprocess.STDOUT) as process:
        output = process.stdout.read()
    assert output == subprocess.check_output(["sh", "-c", script], stderr=subprocess.STDOUT)


@pytest.mark.parametrize(("name", "code"), [("no-such-program", 127), ("/", 126), ("", 127)])
async def test_a_command_that_cannot_start(store, name, code):
    found = await executed(store, name, expect=code)
    assert found.process.stderr == f"runglass: {found.run.error}\n"
    assert (found.run.exit_code, found.run.failure_category) == (code, Category.SETUP)


async def test_a_script_without_an_interpreter_line(store, tmp_path):
    (tmp_path / "nightly").write_text('echo "$1"\n')
    (tmp_path / "nightly").chmod(0o755)
    found = await executed(store, tmp_path / "nightly", "--help")
    assert (found.run.name, found.messages) == ("nightly", ["--help"])


async def test_death_by_signal_is_passed_on(store):
    found = await executed(store, "sh", "-c", "kill -USR1 $$", expect=-signal.SIGUSR1)
    assert (found.run.status, found.run.error) == (Status.FAILED, "Killed by SIGUSR1")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_signals_reach_the_command(number):
    job = f"""
        import signal, sys
        signal.pthread_sigmask(signal.SIG_BLOCK, [{number}])
        print("ready")
        sys.exit(40 + signal.sigwait([{number}]))
    """
    with start(*python(job)) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait() == 40 + number


async def test_a_stop_ends_the_command_and_its_descendants(store):
    with start("sh", "-c", "sleep 1000 & echo ready; wait") as process:
        await live_run(store, "ready")
        await store.write(queue.request_stop, 1, "Someone")
        # The end of the output shows that nothing still holds it.
        assert process.stdout.read() == b"ready\n"
        assert process.wait() == -signal.SIGTERM
    run = (await recorded(store)).run
    assert (run.status, run.error) == (Status.STOPPED, "Stopped on request")


def test_a_background_process_holds_up_nothing_and_loses_nothing():
    with start("sh", "-c", "exec 3<&0; (read word <&3; echo $word) & echo done") as process:
        assert process.wait() == 0
        process.stdin.write(b"later\n")
        process.stdin.close()
        assert process.stdout.read() == b"done\nlater\n"


async def test_a_closed_pipe_reaches_the_command(store):
    with start("yes") as process:
        process.stdout.read(10)
        process.stdout.close()
        assert process.wait() == -signal.SIGPIPE
    assert (await store.read(runs.get, 1)).error == "Killed by SIGPIPE"


async def test_closed_descriptors_stay_closed(store):
    script = '"$@" exec -- sh -c "echo a || echo b >&2" <&- >&-'
    done = subprocess.run(["sh", "-c", script, "sh", *RUNGLASS], capture_output=True)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (0, b"b")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_that_cannot_be_written_fails_the_command():
    with Path("/dev/full").open("wb") as full, start("echo", "a", stdout=full) as process:
        assert process.wait() == 1


async def test_a_terminal_stays_a_terminal_and_ctrl_c_arrives_once(store):
    ours, theirs = os.openpty()
    termios.tcsetwinsize(ours, (31, 97))
    job = """
        import os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGUSR1])
        print(os.isatty(1), *os.get_terminal_size())
        signal.sigwait([signal.SIGINT])
        os.kill(os.getppid(), signal.SIGUSR1)
        print(signal.sigwait([signal.SIGINT, signal.SIGUSR1]).name)
    """
    login = python("import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])")
    with subprocess.Popen([*login, *RUNGLASS, "exec", "--", *python(job)], stdin=theirs):
        os.close(theirs)
        with os.fdopen(ours, "r+b", buffering=0) as terminal:
            assert terminal.readline() == b"True 97 31\r\n"
            terminal.write(b"\x03")
            assert terminal.readline().endswith(b"SIGUSR1\r\n")
            with suppress(OSError):
                terminal.read()
    assert (await recorded(store)).messages == ["True 97 31", "SIGUSR1"]


async def test_binary_output_passes_and_is_not_logged(store):
    data = gzip.compress(os.urandom(600_000))
    found = await executed(store, "cat", input=data, text=False)
    assert found.process.stdout == data
    assert found.messages[-1].endswith("of binary output passed unrecorded")
    assert len(found.lines) < 5


async def test_endless_lines_are_bounded(store):
    job = """
        for n in range(300_000):
            print(f"\\rstep {n}", end="")
        print("\\n" + "x" * 5_000_000 + "\\nend")
    """
    found = await executed(store, *python(job))
    assert (found.messages[0], found.messages[-1]) == ("step 299999", "end")
    assert "the rest is not recorded" in found.messages[2]


def test_crons_environment_is_not_changed(home):
    given = {"PATH": os.environ["PATH"], "RUNGLASS_HOME": str(home.path)}
    names = {row.partition("=")[0] for row in runglass("exec", "env", env=given).stdout.split("\n")}
    assert names - {""} == {*given, "PYTHONPATH", "RUNGLASS_CHANNEL", "RUNGLASS_OUTPUT"}


@pytest.mark.sqlite_only
@pytest.mark.parametrize("trouble", ["missing", "locked", "damaged", "full"])
def test_the_job_runs_whatever_is_wrong_with_the_store(home, trouble):
    runglass("exec", "true")
    command = [*RUNGLASS, "exec", "--", "sh", "-c", "seq 50000; exit 4"]
    if trouble == "missing":
        command[3:3] = ["--home", str(home.public_key / "nowhere")]
    elif trouble == "damaged":
        home.database.write_bytes(b"not a database" * 1000)
    elif trouble == "full":
        command[:0] = ["sh", "-c", 'ulimit -f 0; exec "$@"', "sh"]
    with closing(sqlite3.connect(home.database)) as other:
        if trouble == "locked":
            other.execute("BEGIN IMMEDIATE")
        done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, len(done.stdout.split())) == (4, 50_000)
    cause = ("Cannot use the", "The store")
    assert done.stderr.removeprefix("runglass: This run was not recorded. ").startswith(cause)
    assert done.stderr.count("\n") == 1


async def test_passwords_in_echoed_commands_are_masked(store, tmp_path):
    (tmp_path / "job.py").write_text(
        "import subprocess\n"
        "word = 'zq' * 3\n"
        "subprocess.run(['sh', '-xc', f': curl -u me:{word} x; : mysql -p{word}'])\n"
        "subprocess.run(['false', 'curl', '-u', f'me:{word}', 'x'], check=True)\n"
    )
    found = await executed(store, sys.executable, tmp_path / "job.py", expect=1)
    assert found.process.stderr.count("zqzqzq") == 3
    assert found.messages[:2] == ["+ : curl -u me:‹password› x", "+ : mysql -p‹password›"]
    assert b"zqzqzq" not in everything_stored(store.home)


async def test_a_reader_that_waits_holds_up_only_what_it_would_have(store, server):
    job = f"""
        import http.client, sys
        print("x" * 100_000)
        for _ in range(20):
            connection = http.client.HTTPConnection({server.url[7:]!r})
            connection.request("GET", "/")
            connection.getresponse().read()
        print("y\\n" * 200_000, end="")
    """
    with start(*python(job)) as process:
        await until(lambda: len(server.received) == 20)
        assert len(process.stdout.read()) == 500_001
    run = await store.read(runs.get, 1)
    assert (run.transactions, run.log_lines) == (20, 200_021)
