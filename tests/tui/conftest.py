import pytest


@pytest.fixture(autouse=True)
def remote_terminal(monkeypatch):
    """Copies go out as OSC 52, where a test can read them, on any machine."""
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("SSH_TTY", "/dev/pts/0")
    monkeypatch.setenv("COLORTERM", "truecolor")
    monkeypatch.delenv("NO_COLOR", raising=False)
