"""Watches a Python program's HTTP calls from the inside.

This package is loaded into other people's interpreters. It keeps to the standard library and to
Python 3.7, imports little until a client is used, and masks nothing: its receiver does that.
"""

from __future__ import annotations

import sys

from . import scope

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

__all__ = ["install", "scope"]

_ADAPTERS = {
    "http.client": "on_http_client",
    "urllib3.connectionpool": "on_urllib3",
    "httpx._transports.default": "on_httpx",
    "httpx2._transports.default": "on_httpx",
    "aiohttp.client": "on_aiohttp",
}


def install() -> None:
    """Patch each client now if it is loaded, and otherwise when it is."""
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
        for name in _ADAPTERS:
            if name in sys.modules:
                _patch(sys.modules[name])


def _patch(module: ModuleType) -> None:
    adapter = _ADAPTERS.get(module.__name__)
    if adapter:
        try:
            __import__(f"{__name__}.{adapter}", fromlist=["patch"]).patch(module)
        except Exception as error:
            scope.warn(f"Calls made with {module.__name__} are not recorded: {error!r}")


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _ADAPTERS:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _patch(module)


_finder = _Finder()
