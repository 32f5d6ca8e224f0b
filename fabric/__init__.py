"""fabricc: a compiler for lossless AI fabrics. The functions of `fabric.api` are offered here too."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = [
    "FabriccError",
    "InputError",
    "Operator",
    "Options",
    "UnknownError",
    "apply",
    "apply_nics",
    "check",
    "collect",
    "compile",
    "diff",
    "import_backups",
    "load",
    "render",
    "rollback",
    "verify",
    "verify_nics",
]
_HOMES = dict.fromkeys(("FabriccError", "InputError", "UnknownError"), "fabric.errors") | {
    "render": "fabric.rendering"
}

if TYPE_CHECKING:
    from fabric.api import (
        apply,
        apply_nics,
        check,
        collect,
        compile,
        diff,
        import_backups,
        load,
        rollback,
        verify,
        verify_nics,
    )
    from fabric.errors import FabriccError, InputError, UnknownError
    from fabric.rendering import render
    from fabric.rollout.operator import Operator
    from fabric.transport.options import Options


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that the command line does not pay for it."""
    if name in __all__:
        return getattr(import_module(_HOMES.get(name, "fabric.api")), name)
    raise AttributeError(f"module 'fabric' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]
