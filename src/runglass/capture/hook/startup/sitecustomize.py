"""Loads the hook into each Python that finds this folder on its PYTHONPATH.

Any version must be able to read this file, and the job must start whatever goes wrong in it.
"""

# pathlib and contextlib would slow the start of every child.
# ruff: noqa: PTH100, PTH118, PTH120, SIM105

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))
_NAME = "_runglass_hook"


def _load():  # type: ignore[no-untyped-def]
    from importlib.machinery import ModuleSpec, SourceFileLoader

    package = os.path.dirname(_HERE)
    loader = SourceFileLoader(_NAME, os.path.join(package, "__init__.py"))
    hook = sys.modules[_NAME] = type(sys)(_NAME)
    hook.__spec__ = ModuleSpec(_NAME, loader, is_package=True)
    hook.__package__, hook.__path__ = _NAME, [package]
    loader.exec_module(hook)
    hook.install()
    if str(os.fstat(1).st_ino) == os.environ.get(hook.scope.OUTPUT_VARIABLE):
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
if sys.version_info >= (3, 7) and _NAME not in sys.modules:
    try:
        _load()  # type: ignore[no-untyped-call]
    except Exception:
        pass

# Run the one that this file hides, such as Debian's.
_this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as error:
    if "sitecustomize" not in str(error):
        raise
finally:
    sys.modules.setdefault("sitecustomize", _this)
