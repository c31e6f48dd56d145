"""What every command that repeats a call shares: its secrets as variables, and its notes."""

import re
from dataclasses import dataclass
from itertools import count

from runglass.formats import shell
from runglass.formats.shell import Piece, Variable
from runglass.formats.words import size
from runglass.model.masks import Mask, Spelling
from runglass.model.transactions import BodyState, Transaction, to_wire

# Set already, so that `:?` would not stop the command, or with a meaning to the shell or curl.
_TAKEN = re.compile(
    r"""[0-9_].*|(?:BASH|ZSH|ZLE|LC|LD|DYLD|XDG|CURL|COMP|TMUX|TERM)(?:_.*)?
    |BASH(?:PID|OPTS)|HIST(?:FILE|SIZE|CMD|CONTROL|CHARS|FILESIZE)|(?:CD|F|MAN|MAIL|NLS)?PATH
    |(?:HTTPS?|ALL|NO)_PROXY|SSL(?:_CERT_FILE|_CERT_DIR|KEYLOGFILE)|R?PS\d|[RS]?PROMPT(?:\d|_COMMAND)?
    |SSH_(?:AUTH_SOCK|AGENT_PID|CLIENT|CONNECTION|TTY)|SUDO_(?:USER|UID|GID|COMMAND)
    |HOME|(?:OLD)?PWD|USER(?:NAME)?|LOGNAME|NAME|HOST(?:NAME|TYPE)?|SHELL(?:OPTS)?|SHLVL|IFS|ENV
    |E?[UG]ID|PPID|GROUPS|S?RANDOM|SECONDS|EPOCH(?:SECONDS|REALTIME)|LINENO|LINES|COLUMNS|ARGC
    |OPT(?:ARG|IND|ERR)|REPLY|(?:OS|MACH|CPU)TYPE|VENDOR|PIPESTATUS|DIRSTACK|FUNCNAME|TMOUT|TTY|STY
    |LANG(?:UAGE)?|TZ|TMPDIR|MAIL(?:CHECK)?|EDITOR|VISUAL|PAGER|DISPLAY|WINDOW|COLORTERM|KEYS
    |KEYTIMEOUT|WORDCHARS""",
    re.VERBOSE,
)


@dataclass(slots=True, frozen=True)
class Command:
    text: str
    notes: list[str]
    """What to know before running it. They also stand in `text`, as comments."""
    variables: list[str]
    """The shell variables that must be set first."""


@dataclass(slots=True, frozen=True)
class Masked:
    """Recorded bytes in which each secret is a run of `x`, so that they can be taken apart."""

    data: bytes
    masks: list[Mask]

    def __getitem__(self, span: slice) -> "Masked":
        start, end, _ = span.indices(len(self.data))
        return Masked(
            self.data[span],
            [
                Mask(m.place, m.start - start, m.end - start, m.name, m.spelling, m.prefix)
                for m in self.masks
                if start <= m.start < end
            ],
        )


class Draft:
    """A command being written for one transaction."""

    def __init__(self, transaction: Transaction) -> None:
        self.transaction = transaction
        self.request = transaction.request
        self.notes: list[str] = []
        self._names: dict[str | tuple[str, int], str] = {}
        self._used: list[Variable] = []

    def url(self) -> Masked:
        return self._masked("url", to_wire(self.request.url))

    def header(self, index: int) -> Masked:
        return self._masked(f"header:{index}", to_wire(self.request.headers[index][1]))

    def body(self) -> Masked:
        return self._masked("body", self.request.body.data)

    def pieces(self, masked: Masked) -> list[Piece]:
        """The bytes with a variable for each secret. Only secrets that pass here are asked for."""
        pieces: list[Piece] = []
        position = 0
        for mask in masked.masks:
            pieces += [masked.data[position : mask.start], self._secret(mask)]
            position = mask.end
        return [piece for piece in (*pieces, masked.data[position:]) if piece]

    def ask_for(self, name: str) -> Variable:
        """A variable for something other than a secret."""
        return self.use(Variable(self._name((name, 0), name)))

    def use(self, variable: Variable) -> Variable:
        self._used.append(variable)
        return variable

    def body_fault(self) -> str | None:
        """The start of a sentence on what is wrong with the recorded body."""
        body = self.request.body
        whole = f" of {size(body.original_size)}" if body.original_size else ""
        return {
            BodyState.CUT: f"The body{whole} was cut short in the recording",
            BodyState.MISSING: f"The body{whole} was never recorded",
            BodyState.EXPIRED: "The body has expired",
        }.get(body.state)

    def finish(self, text: str, *, simple: bool) -> Command:
        """A simple command is one program with its arguments, and no pipe."""
        variables = list(self._names.values())
        if variables and (not simple or any(variable.is_encoded for variable in self._used)):
            # An unset variable in a pipe or a substitution stops only that part of the command.
            checks = " ".join(shell.word(Variable(name)) for name in variables)
            text = f": {checks} &&\n{text}"
        if encoders := shell.encoder_functions(self._used):
            # Without awk, an empty value would be sent.
            text = f"awk 'BEGIN {{}}' &&\n{text}"
        repeats = ["Running this repeats a write."] if self.transaction.is_write else []
        notes = list(dict.fromkeys([*repeats, *self.notes, *self.transaction.notes]))
        lines = [*map(shell.comment, notes), *encoders, text]
        return Command("\n".join(lines), notes, variables)

    def _masked(self, place: str, data: bytes) -> Masked:
        masks = [m for m in self.transaction.masks if m.place == place and m.start < len(data)]
        masks.sort(key=lambda mask: mask.start)
        covered = bytearray(data)
        for mask in masks:
            covered[mask.start : mask.end] = b"x" * (min(mask.end, len(data)) - mask.start)
        return Masked(bytes(covered), masks)

    def _secret(self, mask: Mask) -> Variable:
        if mask.spelling is not Spelling.OTHER:
            return self.use(Variable(self._name(mask.name, mask.name), mask.spelling, mask.prefix))
        # Two such spellings of one secret need not be the same text.
        name = self._name((mask.name, len(self._used)), f"{mask.name}_AS_SENT")
        self.notes.append(
            f"Set {name} to the text exactly as it was sent, which cannot be rebuilt from "
            f"the value of {mask.name}."
        )
        return self.use(Variable(name))

    def _name(self, key: str | tuple[str, int], wanted: str) -> str:
        if key not in self._names:
            stem = re.sub(r"[^A-Z0-9_]+", "_", wanted.upper())
            if not stem or _TAKEN.fullmatch(stem):
                stem = f"SECRET_{stem.lstrip('_')}".rstrip("_")
            taken = set(self._names.values())
            names = (stem if n == 1 else f"{stem}_{n}" for n in count(1))
            self._names[key] = next(name for name in names if name not in taken)
        return self._names[key]
