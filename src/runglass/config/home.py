"""The folder that holds one history, with its settings, pipelines and keys."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from runglass.model.errors import StoreError

MAX_FILE_BYTES = 1024 * 1024
"""For the files that people write: settings, pipelines, secrets and themes."""
MACHINE_SETTING = Path("/etc/runglass/home")
"""A file that holds the path of the home that all users of the machine share."""


@lru_cache(maxsize=256)
def inside(folder: Path, name: str) -> Path:
    """Joining paths is slow enough to show in the cost of a run."""
    return folder / name


def user_state() -> Path:
    """This user's own folder, whichever home they use."""
    from platformdirs import user_state_path

    return user_state_path("runglass")


@dataclass(slots=True, frozen=True)
class Home:
    path: Path
    readonly: bool = field(default=False, compare=False)
    """The user chose to change nothing and unseal nothing, whatever they are allowed."""

    @classmethod
    def locate(
        cls, chosen: str | os.PathLike[str] | None = None, *, readonly: bool = False
    ) -> "Home":
        path = chosen or os.environ.get("RUNGLASS_HOME")
        if not path and MACHINE_SETTING.is_file():
            path = MACHINE_SETTING.read_text().strip()
        if not path:
            from platformdirs import user_data_dir

            path = user_data_dir("runglass")
        return cls(Path(path).expanduser().absolute(), readonly)

    @property
    def store(self) -> Path:
        return inside(self.path, "store")

    @property
    def database(self) -> Path:
        return inside(self.store, "history.db")

    @property
    def locks(self) -> Path:
        return inside(self.store, "alive")

    @property
    def secret_key(self) -> Path:
        return inside(self.path, "secret.key")

    @property
    def public_key(self) -> Path:
        # Outside store/, so that those who may write the store can't have secrets sealed to them.
        return inside(self.path, "public.key")

    @property
    def settings(self) -> Path:
        return inside(self.path, "config.toml")

    @property
    def pipelines(self) -> Path:
        return inside(self.path, "pipelines")

    @property
    def secrets(self) -> Path:
        return inside(self.path, "secrets")

    @property
    def themes(self) -> Path:
        return inside(self.path, "themes")

    @property
    def own_folder(self) -> Path:
        """Where this user keeps what others must not change. It may not exist yet."""
        if self.path.stat().st_uid == os.geteuid():
            return self.path
        return user_state() / "homes" / self.digest

    @property
    def signing_key(self) -> Path:
        return inside(self.own_folder, "signing.key")

    @property
    def unsent(self) -> Path:
        return inside(self.own_folder, "unsent")

    def unsent_files(self) -> list[Path]:
        """This user's runs that wait for a shared store, oldest first."""
        try:
            return sorted(self.unsent.glob("*.*"))
        except OSError:
            return []

    @property
    def digest(self) -> str:
        """Names what a user keeps for this home outside it."""
        from hashlib import sha256

        return sha256(os.fsencode(self.path.resolve())).hexdigest()[:16]

    def settings_unparsed(self) -> bytes:
        """For a quick look. Of a file that is too large, and will be refused, only the start."""
        with self.settings.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)

    def pipeline_files(self) -> list[Path]:
        return sorted(
            path
            for path in self.pipelines.glob("[!.]*")
            if path.suffix.lower() in (".yaml", ".yml")
        )

    def require_access(self) -> None:
        try:
            self.public_key.stat()
        except PermissionError as error:
            raise StoreError(
                f"Cannot use the home folder {self.path}: {error.strerror}",
                "Choose another with --home, or have its owner share it: runglass init --group",
            ) from None
        except (OSError, ValueError):
            pass  # It may be yet to be made.

    def require_writable(self) -> None:
        if self.readonly:
            raise StoreError(f"With --readonly, {self.path} is open for reading only")

    def create(self) -> None:
        """Make the home on first use, private to its owner. Safe to do in many processes."""
        self.require_writable()
        try:
            if self.public_key.exists() and self.locks.exists():
                return
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            for folder in (self.store, self.locks, self.pipelines, self.secrets, self.themes):
                folder.mkdir(mode=0o700, exist_ok=True)
            from runglass.config.keys import create_key_pair
            from runglass.config.store_address import StoreAddress

            # On a store that hosts share, it depends on the key that the store has.
            if StoreAddress.of(self).url is None:
                create_key_pair(self.secret_key, self.public_key)
        except OSError as error:
            raise StoreError(
                f"Cannot use the home folder {self.path}: {error.strerror}",
                "Choose another with --home or RUNGLASS_HOME.",
            ) from None


def create_once(path: Path, data: bytes, mode: int) -> None:
    """Of several processes that race, one wins, and none sees half a file."""
    import tempfile

    with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
        draft.write(data)
        draft.flush()
        os.fchmod(draft.fileno(), mode)
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)
    # Its name too, or a power cut could leave a synced run without the key that it needs.
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def open_flag(path: Path) -> int:
    """An empty file in store/, made if need be. A link that a group member left is not followed."""
    return os.open(path, os.O_CREAT | os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, 0o660)


def touch_flag(path: Path) -> None:
    descriptor = open_flag(path)
    try:
        os.utime(descriptor)
    finally:
        os.close(descriptor)
