"""The pipelines in a home, read again when their files change."""

from contextlib import suppress
from pathlib import Path

from runglass.config.home import Home
from runglass.config.pipeline import Definition, load_definition
from runglass.model.errors import InputError, NotFoundError, suggest


class Catalog:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._stamps: dict[Path, tuple[int, int, int]] = {}
        self._last_good: dict[Path, Definition] = {}
        self._broken: dict[Path, InputError] = {}
        self.definitions: dict[str, Definition] = {}
        """By name. A file that has become broken keeps its last good definition here."""
        self.problems: dict[Path, InputError] = {}
        self.refresh()

    def refresh(self) -> bool:
        """Returns whether any file changed."""
        stamps = {}
        for path in self._home.pipeline_files():
            with suppress(OSError):
                status = path.stat()
                stamps[path] = (status.st_mtime_ns, status.st_ctime_ns, status.st_size)
        if stamps == self._stamps:
            return False
        for path in stamps:
            if stamps[path] != self._stamps.get(path):
                self._read(path)
        self._stamps = stamps
        # A broken file must not bring back a pipeline that was deleted under its name.
        self._last_good = {path: self._last_good[path] for path in self._last_good.keys() & stamps}
        definitions: dict[str, Definition] = {}
        problems = {path: error for path, error in self._broken.items() if path in stamps}
        unread = {path.stem: path for path in problems if path not in self._last_good}
        in_use = {definition.path for definition in self.definitions.values()}
        for definition in sorted(self._last_good.values(), key=_claim_to_name):
            name, path = definition.pipeline.name, definition.path
            if name in definitions:
                owner = definitions[name].path
            elif name in unread and path.stem != name and path not in in_use:
                owner = unread[name]  # An old copy must not stand in for a broken original.
            else:
                definitions[name] = definition
                continue
            problems[path] = InputError(f"{path}: {owner.name} already has the name {name}")
        definitions = dict(sorted(definitions.items(), key=lambda item: item[1].path))
        self.definitions, self.problems = definitions, problems
        return True

    def find(self, name: str) -> Definition:
        if name in self.definitions:
            return self.definitions[name]
        for path, error in self.problems.items():
            if path.stem == name:
                raise error
        names = [*self.definitions, *(path.stem for path in self.problems)]
        hint = suggest(name, dict.fromkeys(names)) or "`runglass init` writes a first one."
        if self.problems:
            hint += " Some files there are broken: see `runglass check`."
        raise NotFoundError(f"There is no pipeline {name!r} in {self._home.pipelines}", hint)

    def _read(self, path: Path) -> None:
        self._broken.pop(path, None)
        try:
            self._last_good[path] = load_definition(path)
        except InputError as error:
            self._broken[path] = error


def _claim_to_name(definition: Definition) -> tuple[bool, bool, int, Path]:
    """The best sorts first: the file named after its pipeline. A copy's name tends to be longer."""
    name, path = definition.pipeline.name, definition.path
    return path.name != f"{name}.yaml", path.stem != name, len(path.stem), path


def find_definition(home: Home, reference: str) -> Definition:
    """The pipeline that a person means by a name or a file."""
    path = Path(reference)
    if path.suffix.lower() in (".yaml", ".yml", ".json") or "/" in reference:
        return load_definition(path)
    with suppress(InputError):
        # Most files are named after their pipeline, which spares reading all the others.
        likely = load_definition(home.pipelines / f"{reference}.yaml")
        if likely.pipeline.name == reference:
            return likely
    return Catalog(home).find(reference)
