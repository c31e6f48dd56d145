"""A real sshd on loopback with keys of its own, and a terminal that logs in to it."""

import fcntl
import os
import pty
import pwd
import re
import shlex
import shutil
import socket
import struct
import subprocess
import termios
from base64 import b64decode
from contextlib import contextmanager, suppress
from pathlib import Path

import pyte
import pytest

from tests.support.waiting import until

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
needs_sshd = pytest.mark.skipif(not SSHD or not shutil.which("ssh"), reason="sshd is not installed")

_STRING = re.compile(rb"\x1b[\]P_].*?(?:\a|\x1b\\)", re.S)
_PRIVATE_CSI = re.compile(rb"\x1b\[[<=>?][\d;]*\$?[cmnpqu]")


async def start_sshd(folder):
    """Returns its process, and the command that logs in."""
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/user.pub\nAuthenticationMethods publickey\nPermitUserRC no\n"
    )
    command, log = [SSHD, "-D", "-f", folder / "sshd_config", "-E", folder / "log"], folder / "log"
    if os.geteuid() == 0 and not Path("/run/sshd").exists():
        # Root's sshd needs this folder. In a mount namespace, the machine stays as it is.
        script = 'mount -t tmpfs none /run && mkdir -m 755 /run/sshd && exec "$@"'
        command = ["unshare", "--mount", "sh", "-c", script, "sh", *command]
    log.touch()
    sshd = subprocess.Popen(command)
    await until(lambda: "listening" in log.read_text() or sshd.poll() is not None)
    assert sshd.poll() is None, log.read_text()
    options = [f"UserKnownHostsFile={folder}/known", "BatchMode=yes", "IdentityAgent=none"]
    options += ["IdentitiesOnly=yes", "KexAlgorithms=curve25519-sha256"]
    login = ["ssh", "-tt", "-F", os.devnull, "-i", str(folder / "user"), "-p", str(port)]
    user = pwd.getpwuid(os.geteuid()).pw_name
    return sshd, [*login, *(f"-o{option}" for option in options), f"{user}@127.0.0.1"]


class OuterTerminal:
    """What the person's own terminal gets."""

    def __init__(self, descriptor):
        self.descriptor, self.output = descriptor, b""

    def read(self):
        with suppress(OSError):
            self.output += os.read(self.descriptor, 1 << 20)

    def type(self, keys):
        os.write(self.descriptor, keys.encode())

    @property
    def screen(self):
        screen = pyte.Screen(80, 24)
        pyte.ByteStream(screen).feed(_PRIVATE_CSI.sub(b"", _STRING.sub(b"", self.output)))
        return screen

    @property
    def text(self):
        return "\n".join(self.screen.display)

    @property
    def clipboard(self):
        copies = re.findall(rb"\x1b\]52;c?;([A-Za-z0-9+/=]+)(?:\a|\x1b\\)", self.output)
        return b64decode(copies[-1]).decode() if copies else None

    async def waits(self, condition):
        checked = None

        def holds():
            nonlocal checked
            self.read()
            is_new, checked = self.output != checked, self.output
            return is_new and condition()

        try:
            await until(holds, 25)
        except TimeoutError:
            raise AssertionError(f"The terminal shows:\n{self.text}") from None

    async def shows(self, *texts):
        await self.waits(lambda: all(map(self.text.__contains__, texts)))


@contextmanager
def outer_terminal(command, env, cwd, **options):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
    os.set_blocking(ours, False)
    process = subprocess.Popen(
        command, env=env, cwd=cwd, **options, preexec_fn=lambda: os.login_tty(theirs)
    )
    terminal = OuterTerminal(ours)
    try:
        yield terminal
    finally:
        # tmux and screen would outlive a hang-up, so the explorer is asked to quit.
        for _ in range(100):
            terminal.type("\x03")
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
                break
            terminal.read()
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def remotely(login, command, env, cwd):
    words = ["env", *(f"{name}={value}" for name, value in env.items()), *command]
    return [*login, f"cd {shlex.quote(str(cwd))} && exec {shlex.join(words)}"]
