"""A private PostgreSQL server on loopback, and a way to cut the network to it."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path


def _programs():
    """Debian keeps them off the PATH."""
    found = shutil.which("pg_ctl") or max(
        Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=""
    )
    if not found:
        raise FileNotFoundError("PostgreSQL is not installed (on Debian: apt install postgresql)")
    return Path(found).resolve().parent


class Postgres:
    def __init__(self, folder=None):
        """Without a lasting `folder` it syncs nothing: a killed server loses no data either way."""
        self.folder = folder or Path(tempfile.mkdtemp(prefix="runglass-postgres-"))
        self.folder.mkdir(exist_ok=True)
        self._is_lasting = folder is not None
        # It refuses to run as root.
        self._user = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None
        if self._user:
            os.chown(self.folder, self._user, -1)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        if not (self.folder / "data").exists():
            self._run("initdb", "-U", "owner", "-A", "trust", "-E", "UTF8", "--locale=C", "-N")
        settings = {"port": self.port, "listen_addresses": "127.0.0.1", "fsync": self._is_lasting}
        (self.folder / "data/postgresql.auto.conf").write_text(
            "".join(f"{name} = '{value}'\n" for name, value in settings.items())
            + "unix_socket_directories = ''\n"
        )
        self.start()

    def start(self):
        self._run("pg_ctl", "start", "--wait", "-t", "150", "-l", self.folder / "log")

    def crash(self):
        self._run("pg_ctl", "stop", "-m", "immediate")

    def close(self):
        with suppress(subprocess.CalledProcessError):
            self._run("pg_ctl", "stop", "-m", "fast" if self._is_lasting else "immediate")
        if not self._is_lasting:
            shutil.rmtree(self.folder)

    def url(self, database, *, user="owner", port=None):
        return f"postgresql://{user}@127.0.0.1:{port or self.port}/{database}"

    def new_database(self, like="template0"):
        name = f"test_{os.urandom(6).hex()}"
        self.execute("postgres", f"CREATE DATABASE {name} TEMPLATE {like}")
        return name

    def execute(self, database, statement):
        import psycopg

        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def _run(self, program, *arguments):
        subprocess.run(
            [_programs() / program, *arguments, "-D", self.folder / "data"],
            user=self._user,
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            check=True,
        )


class Link:
    """Passes connections on to a port, until it is cut."""

    def __init__(self, port):
        self._to, self._open, self._is_up = port, [], True
        self.cut_after = None
        """Bytes that are the last to get through. No answer to them comes back."""
        self._flowing = threading.Event()
        self._flowing.set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self._is_up = False
        while self._open:
            with suppress(OSError, IndexError):
                self._open.pop().shutdown(socket.SHUT_RDWR)

    def hang(self):
        """Connections stay open, and nothing passes."""
        self._flowing.clear()

    def mend(self):
        self._is_up = True
        self._flowing.set()

    def close(self):
        self.cut()
        self._flowing.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                threading.Thread(target=self._join, args=(near,), daemon=True).start()

    def _join(self, near):
        with near, suppress(OSError), socket.create_connection(("127.0.0.1", self._to)) as far:
            self._open.append(near)
            if self._is_up:
                for end in (near, far):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                back = threading.Thread(target=self._pass, args=(far, near), daemon=True)
                back.start()
                self._pass(near, far)
                back.join()

    def _pass(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if self.cut_after and self.cut_after in data:
                    self.cut_after = None
                    self.cut()
                self._flowing.wait()
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
