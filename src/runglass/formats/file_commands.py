"""The command that repeats a recorded call to a folder, an SFTP server or S3."""

import re
from dataclasses import replace
from urllib.parse import unquote_to_bytes

from runglass.formats import shell
from runglass.formats.commands import Command, Draft, Masked
from runglass.formats.shell import Piece, Variable, word
from runglass.model.errors import InputError
from runglass.model.masks import Spelling

_METHODS = ("LIST", "GET", "PUT", "RENAME", "DELETE")
_URL = re.compile(
    rb"(?s)(?P<scheme>\w+)://(?:(?P<user>[^/:]*)(?::[^/]*)?@)?"
    rb"(?:\[(?P<address>[^]/]*)\]|(?P<host>[^/:]*))(?::(?P<port>\d+))?(?P<path>/.*|)"
)
_FOLDER = Variable("runglass_folder")


def file_command(draft: Draft) -> Command:
    protocol, method = draft.transaction.protocol, draft.request.method.upper()
    writers = {"file": _local, "s3": _s3, "sftp": _sftp}
    if protocol not in writers or method not in _METHODS:
        raise InputError(f"There is no command for {method!r} over {protocol!r}")
    url = draft.url()
    parts = _URL.fullmatch(url.data)
    if not parts or parts["scheme"].decode() != protocol:
        raise InputError(f"There is no command for this call: its URL is not a {protocol}:// one")
    found = {
        name: _decoded(draft, url[slice(*parts.span(name))])
        for name in ("user", "address", "host", "port", "path")
        if parts[name]
    }
    if ("path" if protocol == "file" else "host") not in found and "address" not in found:
        raise InputError("There is no command for this call: its URL names no place")
    text = writers[protocol](draft, method, found)
    return draft.finish(text, simple=protocol != "sftp" and method != "PUT")


def _local(draft: Draft, method: str, url: dict[str, list[Piece]]) -> str:
    path = word(*url.get("path", [b"/"]))
    if method == "PUT":
        return f"{_content(draft)} |\ncat > {path}"
    if method == "RENAME":
        return f"mv -- {path} {word(*_destination(draft))}"
    return {"LIST": "ls -l", "GET": "cat", "DELETE": "rm"}[method] + f" {path}"


def _s3(draft: Draft, method: str, url: dict[str, list[Piece]]) -> str:
    bucket = [b"s3://", *url.get("host", [])]
    source = word(*bucket, *url.get("path", []))
    if method == "RENAME":
        key = _destination(draft)
        start = key[0] if isinstance(key[0], bytes) else b""
        stem = [] if start.startswith(b"s3://") else [*bucket, b"" if start[:1] == b"/" else b"/"]
        action = f"mv {source} {word(*stem, *key)}"
    else:
        actions = {"LIST": "ls {}", "GET": "cp {} -", "PUT": "cp - {}", "DELETE": "rm {}"}
        action = actions[method].format(source)
    options = [
        f"--{option}={word(*value)}"
        for name, option in (("endpoint", "endpoint-url"), ("region", "region"))
        if (value := _header(draft, name))
    ]
    command = shell.continued([f"aws s3 {action}", *options])
    return f"{_content(draft)} |\n{command}" if method == "PUT" else command


def _sftp(draft: Draft, method: str, url: dict[str, list[Piece]]) -> str:
    path = _sftp_quoted(draft, url.get("path", [b"/"]))
    # sftp moves only real files, so the content passes through a private folder.
    copy: list[Piece] = [_FOLDER, b"/content"]
    match method:
        case "GET":
            line = [b"get ", *path, b' "', *copy, b'"']
        case "PUT":
            line = [b'put "', *copy, b'" ', *path]
        case "RENAME":
            line = [b"rename ", *path, b" ", *_sftp_quoted(draft, _destination(draft))]
        case _:
            line = [b"ls -l " if method == "LIST" else b"rm ", *path]
    user = [*url["user"], b"@"] if "user" in url else []
    host = [b"[", *url["address"], b"]"] if "address" in url else url["host"]
    port = f" -P {word(*url['port'])}" if "port" in url else ""
    # -b alone would forbid asking for a password.
    command = (
        f"printf '%s\\n' {word(*line)} |\nsftp -o BatchMode=no -b -{port} -- {word(*user, *host)}"
    )
    if method == "GET":
        steps = [f"{command} >&2", f"cat {word(*copy)}"]
    elif method == "PUT":
        steps = [f"{_content(draft)} > {word(*copy)}", command]
    else:
        return command
    setup = [f"{_FOLDER.name}=$(mktemp -d)", f"trap 'rm -r {word(_FOLDER)}' EXIT"]
    return "(\n" + " &&\n".join([*setup, *steps]) + "\n)"


def _sftp_quoted(draft: Draft, path: list[Piece]) -> list[Piece]:
    quoted: list[Piece] = []
    for piece in path:
        if isinstance(piece, Variable):
            # JSON escapes quotes and backslashes just as sftp does.
            escaped = piece if piece.is_encoded else replace(piece, spelling=Spelling.JSON)
            quoted.append(draft.use(escaped))
        elif re.search(rb"[\r\n]", piece):
            raise InputError("The sftp program cannot name a file with a line break in its path")
        else:
            quoted.append(re.sub(rb'["\\]', rb"\\\g<0>", piece))
    starts_like_option = isinstance(path[0], bytes) and path[0].startswith(b"-")
    return [b'"./' if starts_like_option else b'"', *quoted, b'"']


def _content(draft: Draft) -> str:
    """A command that writes the body. Part of one must never replace the real file."""
    if not (fault := draft.body_fault()):
        return shell.writer(draft.pieces(draft.body()))
    file = draft.ask_for("LOCAL_FILE")
    draft.notes.append(f"{fault}, so set {file.name} to the path of the file to send.")
    return f"test -f {word(file)} && test -r {word(file)} &&\ncat < {word(file)}"


def _destination(draft: Draft) -> list[Piece]:
    if destination := _header(draft, "destination"):
        return destination
    raise InputError("There is no command for this rename: its destination was not recorded")


def _header(draft: Draft, name: str) -> list[Piece]:
    for index, (key, _) in enumerate(draft.request.headers):
        if key.lower() == name:
            return _checked(draft.pieces(draft.header(index)))
    return []


def _decoded(draft: Draft, part: Masked) -> list[Piece]:
    masks = [
        replace(mask, spelling=Spelling.PLAIN) if mask.spelling is Spelling.URL else mask
        for mask in part.masks
    ]
    pieces = draft.pieces(Masked(part.data, masks))
    return _checked([unquote_to_bytes(p) if isinstance(p, bytes) else p for p in pieces])


def _checked(pieces: list[Piece]) -> list[Piece]:
    if any(isinstance(piece, bytes) and b"\0" in piece for piece in pieces):
        raise InputError("There is no command for this call: a name in it holds a NUL")
    return pieces
