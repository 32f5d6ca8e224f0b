"""fabricc: a compiler for lossless AI fabrics. The functions of `fabric.api` are offered here too."""

from fabric.api import (
    accept,
    apply,
    apply_nics,
    check,
    collect,
    compile,
    diagnose,
    diff,
    drain,
    import_backups,
    load,
    ports,
    probe,
    reboot,
    rollback,
    undrain,
    verify,
    verify_nics,
)
from fabric.errors import FabriccError, InputError, UnknownError
from fabric.rendering import render
from fabric.rollout.operator import Operator
from fabric.transport.options import Options

__version__ = "0.1.0"
__all__ = [
    "FabriccError",
    "InputError",
    "Operator",
    "Options",
    "UnknownError",
    "accept",
    "apply",
    "apply_nics",
    "check",
    "collect",
    "compile",
    "diagnose",
    "diff",
    "drain",
    "import_backups",
    "load",
    "ports",
    "probe",
    "reboot",
    "render",
    "rollback",
    "undrain",
    "verify",
    "verify_nics",
]
