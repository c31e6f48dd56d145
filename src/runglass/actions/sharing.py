"""Letting other Unix users into a home."""

import asyncio

from runglass.config import access
from runglass.config.home import Home
from runglass.store.database import Store


def share(home: Home, writers: str | None, readers: str | None, key_group: str | None) -> list[str]:
    """These groups replace any earlier ones. Returns what now holds, in sentences."""
    names = (writers, readers, key_group)
    grants = access.Grants(*(None if name is None else access.group_id(name) for name in names))
    home.create()
    # Before the store is opened too, since it leaves a reader's side files only if it is shared.
    access.grant(home, grants)
    asyncio.run(_open_once(home))
    access.grant(home, grants)
    if not any(names):
        return [f"{home.path} is private to its owner."]
    said = [f"Shared {home.path}."]
    if writers:
        said.append(f"Group {writers} may record, run and retry.")
    if readers:
        said.append(f"Group {readers} may browse.")
    said.append(
        f"Group {key_group} may browse, and read the key and secrets/."
        if key_group
        else "Only its owner may read the key and secrets/. --key-group grants that."
    )
    said.append("They can all read config.toml and pipelines/, so keep tokens in secrets/.")
    if folder := access.closed_parent(home, grants):
        said.append(f"But {folder} may keep them out. Choose a home that they can reach.")
    return said


async def _open_once(home: Home) -> None:
    async with Store(home):
        pass
