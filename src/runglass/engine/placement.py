"""Putting data from items into URLs, paths, headers and arguments, where it must stay data."""

import posixpath
import re
from collections.abc import Iterable
from urllib.parse import quote

from runglass.config.expressions import Scope, Template
from runglass.config.sandbox import DataText
from runglass.engine.failures import StepError
from runglass.model.transactions import to_wire


def _refused(template: Template, reason: str) -> StepError:
    return StepError(f"In {template.source}: {reason}", "expression", not_applied=True)


def is_all_data(pieces: list[str]) -> bool:
    return len(pieces) == 1 and isinstance(pieces[0], DataText)


def url(template: Template, scope: Scope) -> tuple[str, bool]:
    """The URL, and whether an item chose all of it, its host included."""
    pieces = [piece for piece in template.pieces(scope) if piece or isinstance(piece, DataText)]
    if is_all_data(pieces):
        return pieces[0].strip(), template.names != {"secrets"}
    result = ""
    for index, piece in enumerate(pieces):
        after = "".join(pieces[index + 1 :])
        if isinstance(piece, DataText) and not (index == 0 and piece in scope["secrets"].values()):
            if not re.search(r"://[^/?#]*[/?#]", result) and not (
                "://" in result and after[:1] == "."
            ):
                raise _refused(template, "data can't choose the host. Put a / before it.")
            whole_segment = result.endswith("/") and after[:1] in ("", "/", "?", "#")
            if whole_segment and "?" not in result and piece in ("", ".", ".."):
                raise _refused(template, f"{str.__repr__(piece)} would address something else")
            piece = quote(to_wire(piece), safe="")
        result += piece
    return result.strip(), False


def path(template: Template, scope: Scope, trusted_folders: Iterable[str] = ()) -> str:
    """Data may name a file or subfolder, but can't leave the folder that the author wrote.

    A whole path may come from data if it lies in a folder that an earlier step listed.
    """
    pieces = template.pieces(scope)
    result = "".join(pieces)
    first_data = next((i for i, piece in enumerate(pieces) if isinstance(piece, DataText)), None)
    if first_data is None:
        return result
    folder = "".join(pieces[:first_data]).rpartition("/")
    folders = [folder[0] + folder[1], *(trusted_folders if is_all_data(pieces) else ())]
    unnamed = result.endswith("/") and isinstance(pieces[-1], DataText)
    if "\0" in result or unnamed or not any(is_inside(result, f) for f in folders):
        raise _refused(template, f"{result!r} is not a file in the folder {folders[0] or '.'}")
    return result


def fixed_folder(template: Template, scope: Scope) -> str:
    """The folder that a path or pattern starts with, before any data or wildcard."""
    return folder_before_wildcards("".join(template.authored_start(scope)))


def folder_before_wildcards(pattern: str) -> str:
    fixed = re.split(r"[*?\[]", pattern)[0]
    return fixed[: fixed.rfind("/") + 1]


def is_inside(candidate: str, folder: str) -> bool:
    prefix = folder if folder.endswith("/") or not folder else f"{folder}/"
    rest = candidate.removeprefix(prefix)
    stays = not posixpath.isabs(rest) and ".." not in rest.split("/")
    return candidate.startswith(prefix) and stays and rest not in ("", ".")


def header_value(name: str, text: str) -> bytes:
    if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", text.strip()):
        message = f"The header {name} would hold a line break or control character"
        raise StepError(message, "expression", not_applied=True)
    return to_wire(text.strip())


def arguments(templates: Iterable[Template], scope: Scope) -> list[str]:
    words: list[str] = []
    for template in templates:
        pieces = [piece for piece in template.pieces(scope) if piece]
        word = "".join(pieces)
        from_data = bool(pieces) and isinstance(pieces[0], DataText)
        if "\0" in word:
            raise _refused(template, "an argument can't hold a NUL character")
        if from_data and re.match(r"-(?![\d.]+$)", word) and "--" not in words:
            raise _refused(template, f"{word!r} would be read as an option. Put -- before it.")
        words.append(word)
    return words
