"""Passwords after options that only their own program gives that meaning, as in `curl -u`.

A command may be written as a shell would have it, as a list in Python or JSON, or with NUL
between its arguments.
"""

import re
from collections.abc import Iterator

from runglass.record.patterns import INNER_QUOTE, compiled, match_end

_MAX_COMMAND = 16 * 1024
_GAP = rb"""(?:\0|[ ]++|['"],\s*+(?=['"]))"""
_QUOTE = rb"""(?:\\?['"])?"""
_BESIDE = rb"(?:" + _GAP + rb"|=)?"
_USER = rb"""(?P<opening>%b)(?:[^\s\0:'"]|['"](?=:))*+:(?!//)""" % _QUOTE
_PLAIN = rb"(?P<opening>)"
# Later options are those of the program that it runs.
_FIRST_OF_SSHPASS = rb"(?:(?<=sshpass.)|(?<=sshpass.,.)|(?<=sshpass.{4}))"
_COMMAND = rb"""(?:'[^'\n]*+'|"[^"\n]*+"|\\\r?\n|[^\n;|&]|(?<=\w)[;|&](?=\w))*+"""
_BARE = rb"""(?:[^\s\0"'\\]|\\[^\s"]|["'](?![\s\0,;:)}\]]|\Z))*+"""
_QUOTED = {
    b"\0": rb"[^\0]*+",
    b"'": rb"(?:'\\''|'\"'\"'|\\'(?![\s,\]]|\Z)|\\\"|[^'\"\n\0]|%b)*+" % INNER_QUOTE,
    b'"': rb'(?:[^"\\\n\0]|\\.)*+',
    b'\\"': rb'(?:[^"\\\n\0]|\\[^"])*+',
}
_NO_PASSWORD = re.compile(rb"\$\{?\w+\}?|\$\(.*|\{\{.*|\d+:\d+|-.?|--[a-z-]+|<\w+>")
_PROGRAMS = [
    (
        keyword,
        sign,
        rb"""(?<![\w-])%b(?:\.exe)?(?:(?=[ \0])|['"](?=,))""" % program,
        rb"""(?<=[ \0'"])%b(?P<quote>%b)""" % (option, _QUOTE),
    )
    # Two literal pieces, which rule out most data quickly, then the program and its option.
    for keyword, sign, program, option in (
        (
            b"curl",
            b"-",
            b"curl",
            rb"(?:-[A-Za-z]{0,12}?[uU]|--user|--proxy-user)" + _BESIDE + _USER,
        ),
        (b"curl", b"-b", b"curl", b"-b" + _BESIDE + rb"(?P<opening>%b)[\w.-]++=" % _QUOTE),
        (b"http", b"-a", b"https?", b"-a" + _BESIDE + _USER),
        (b"xh", b"-a", b"xh", b"-a" + _BESIDE + _USER),
        (b"mysql", b"-p", rb"mysql\w*", rb"""-p(?!['"],)""" + _PLAIN),
        (b"mariadb", b"-p", rb"mariadb[\w-]*", rb"""-p(?!['"],)""" + _PLAIN),
        (b"sshpass", b"-p", b"sshpass", _FIRST_OF_SSHPASS + b"-p" + _BESIDE + _PLAIN),
        (b"login", b"-p", b"login", b"-p" + _GAP + _PLAIN),
        (b"mongo", b"-p", rb"mongo\w*", b"-p" + _BESIDE + _PLAIN),
        (b"redis-cli", b"-a", b"redis-cli", b"-a" + _GAP + _PLAIN),
        (b"sqlcmd", b"-P", b"sqlcmd", b"-P" + _BESIDE + _PLAIN),
        (b"bcp", b"-P", b"bcp", b"-P" + _BESIDE + _PLAIN),
        (b"openssl", b"-", b"openssl", b"pass:" + _PLAIN),
    )
]
_SIGNS = {sign for _, sign, _, _ in _PROGRAMS}


def passwords(data: bytes) -> Iterator[tuple[int, int]]:
    """The start and end of each."""
    signs = [sign for sign in _SIGNS if sign in data]
    for keyword, sign, program, option in _PROGRAMS if signs else ():
        at = data.find(keyword) if sign in signs else -1
        while at >= 0:
            resume = at + 1
            if named := compiled(program).match(data, at):
                resume = match_end(_COMMAND, data, named.end(), named.end() + _MAX_COMMAND)
                end = named.end()
                while given := compiled(option).search(data, end, resume):
                    start, end = given.end(), _value_end(data, given)
                    if end > start and not _NO_PASSWORD.fullmatch(data, start, end):
                        yield start, end
            at = data.find(keyword, resume)


def _value_end(data: bytes, option: re.Match[bytes]) -> int:
    """A value ends with the quote or argument that it began in, else with its word."""
    start, before = option.end(), data[option.start() - 1 : option.start()]
    opened = option["quote"] or option["opening"] or (b"\0" if b"\0" in option[0] else before)
    end = match_end(_QUOTED.get(opened, _BARE), data, start, start + _MAX_COMMAND)
    return end if opened in _QUOTED else start + len(data[start:end].rstrip(b";"))
