"""Who else may use a home. The system's own permissions hold it, and nothing else records it."""

import errno
import grp
import os
import stat
import struct
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from runglass.config.home import Home
from runglass.model.errors import InputError, RunglassError

_NOTHING, _READ, _WRITE = 0, 0o5, 0o7
# Linux keeps an access control list as an attribute: a version, then (tag, rights, id) entries.
_ACL, _INHERITED_ACL = "system.posix_acl_access", "system.posix_acl_default"
_OWNER, _OWNING_GROUP, _NAMED_GROUP, _MASK, _OTHERS = 0x01, 0x04, 0x08, 0x10, 0x20
_NO_ID = 2**32 - 1

Rights = dict[int, int]
"""Permission bits by group id."""


@dataclass(slots=True, frozen=True)
class Grants:
    """Group ids. With none, the home is private."""

    writers: int | None = None
    readers: int | None = None
    key_holders: int | None = None


def group_id(name: str) -> int:
    try:
        return grp.getgrnam(name).gr_gid
    except (KeyError, ValueError):
        if name.isdecimal() and int(name) < _NO_ID:
            return int(name)
        raise InputError(f"There is no group {name!r}", "`id` lists your groups.") from None


def grant(home: Home, grants: Grants) -> None:
    """Give exactly this access, and take away any other. The store must be closed."""
    user, writers = os.geteuid(), grants.writers
    if user not in (0, home.path.stat().st_uid):
        raise RunglassError(f"Only the owner of {home.path} may say who shares it")
    if user and writers not in (None, os.getegid(), *os.getgroups()):
        raise InputError(
            "You are not in that group, so you can't give it files",
            "Join it and log in again, or do this as root.",
        )
    groups = (grants.readers, grants.key_holders, writers)
    reading = {group: _READ for group in groups if group is not None}
    writing = reading | ({} if writers is None else {writers: _WRITE})
    secret = {} if grants.key_holders is None else {grants.key_holders: _READ}
    parts = [
        (home.path / "signing.key", {}),
        (home.secret_key, secret),
        (home.secrets, secret),
        (home.store.resolve(), writing),
        *((path, reading) for path in (home.public_key, home.settings, home.pipelines)),
        (home.themes, reading),
    ]
    try:
        for path, rights in parts:
            _give(str(path), None, rights, writers, deep=True)
        # Last, so that a failure lets nobody new in.
        _give(str(home.path.resolve()), None, reading, writers, deep=False)
    except OSError as error:
        hint = None
        if error.errno == errno.ENOTSUP:
            hint = "A second group needs access control lists, on Linux. --group alone does not."
        raise RunglassError(f"Cannot share {home.path}: {error.strerror}", hint) from None


def closed_parent(home: Home, grants: Grants) -> Path | None:
    """A folder above the home that keeps out some of those who were let in."""
    groups = {grants.writers, grants.readers, grants.key_holders} - {None}
    for folder in home.path.resolve().parents if groups else ():
        status = folder.stat()
        by_group = status.st_mode & stat.S_IXGRP and groups == {status.st_gid}
        if not by_group and not status.st_mode & stat.S_IXOTH:
            return folder
    return None


def _give(name: str, parent: int | None, rights: Rights, group: int | None, *, deep: bool) -> None:
    """Through descriptors and never through a link, since others may have written here."""
    try:
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ELOOP, errno.ENXIO, errno.EACCES):
            return
        raise
    try:
        status = os.fstat(descriptor)
        is_folder = stat.S_ISDIR(status.st_mode)
        has_one_name = stat.S_ISREG(status.st_mode) and (status.st_nlink == 1 or parent is None)
        if (is_folder or has_one_name) and os.geteuid() in (0, status.st_uid):
            _set(descriptor, status, rights, group)
        for child in os.listdir(descriptor) if is_folder and deep else ():  # noqa: PTH208
            _give(child, descriptor, rights, group, deep=True)
    finally:
        os.close(descriptor)


def _set(descriptor: int, status: os.stat_result, rights: Rights, group: int | None) -> None:
    is_folder, own = stat.S_ISDIR(status.st_mode), status.st_mode >> 6 & 0o7
    # Others may run a file only if its owner may.
    named = {gid: bits & (own | 0o6) for gid, bits in rights.items()}
    owning = _NOTHING if group is None else named.pop(group, _NOTHING)
    passes_group_on = is_folder and group is not None
    # Closed first, so that no group has another's rights in between.
    os.fchmod(descriptor, own << 6)
    if group is not None:
        os.fchown(descriptor, -1, group)
    acl = _acl(own, owning, named)
    try:
        if sys.platform != "linux":
            raise OSError(errno.ENOTSUP, os.strerror(errno.ENOTSUP))
        os.setxattr(descriptor, _ACL, acl)
        if is_folder and rights:
            # It also overrides the umask of whoever adds a file.
            os.setxattr(descriptor, _INHERITED_ACL, acl)
        elif is_folder:
            with suppress(OSError):
                os.removexattr(descriptor, _INHERITED_ACL)
    except OSError as error:
        if named or error.errno != errno.ENOTSUP:
            raise
    most = max([owning, *named.values()])
    os.fchmod(descriptor, stat.S_ISGID * passes_group_on | own << 6 | most << 3)


def _acl(own: int, owning: int, named: Rights) -> bytes:
    entries = [(_OWNER, own, _NO_ID), (_OWNING_GROUP, owning, _NO_ID)]
    if named:
        entries += [(_NAMED_GROUP, bits, gid) for gid, bits in sorted(named.items())]
        entries.append((_MASK, max(owning, *named.values()), _NO_ID))
    entries.append((_OTHERS, _NOTHING, _NO_ID))
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
