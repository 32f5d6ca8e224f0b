"""The `fabricc` command: its table of contents, and how a failure ends."""

import gc
import sys
from collections.abc import Sequence
from contextvars import copy_context
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from fabric import __version__
from fabric.cli import conventions, streams
from fabric.cli.output import show_error
from fabric.errors import FabriccError

# The job, then command and where it lives: a function, or a Typer for a command with subcommands.
COMMANDS = {
    "Get started": {"demo": "demo:demo", "init": "init:init", "import": "adopt:adopt"},
    "Plan, offline": {
        "check": "check:check",
        "explain": "explain:explain",
        "compile": "compile:compile_",
        "schema": "init:schema",
    },
    "Change the switches": {
        "diff": "diff:diff",
        "apply": "apply:apply",
        "rollback": "rollback:rollback",
        "history": "rollback:history",
        "lab": "lab:app",
    },
    "Maintain": {"drain": "drain:drain", "undrain": "drain:undrain", "reboot": "drain:reboot"},
    "Prove and diagnose, read-only": {
        "verify": "verify:verify",
        "ports": "ports:ports",
        "accept": "accept:accept",
        "diagnose": "diagnose:diagnose",
        "watch": "watch:watch",
        "collect": "collect:collect",
        "discover": "discover:discover",
        "parse": "parse:parse",
    },
    "Servers": {"nic": "nic:app", "link": "link:app", "speedup": "speedup:speedup"},
    "Jobs": {
        "ncd": "placement:ncd",
        "topology": "placement:topology",
        "place": "placement:place",
        "pin": "pin:pin",
        "job": "job:job",
    },
}
INTERRUPTED = 130


class _GroupedByJob(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        conventions.impose(self)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        formatter.write_paragraph()
        for job, names in COMMANDS.items():
            formatter.write_heading(job)
            with formatter.indentation():
                formatter.write_dl(
                    [(f"{name:8}", self.commands[name].get_short_help_str(80)) for name in names]
                )


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"fabricc {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Compile one priority plan into a verified lossless fabric.

    Example: fabricc demo, then fabricc init, fabricc check and fabricc apply
    """


def build_app(only: str | None = None) -> typer.Typer:
    """The application; with `only`, just that command, which starts sooner."""
    app = typer.Typer(
        cls=_GroupedByJob,
        callback=_root,
        rich_markup_mode=None,  # plain help is quicker, and cuts no flag short
        no_args_is_help=True,
        pretty_exceptions_enable=False,  # they would print local variables, passwords among them
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    for commands in COMMANDS.values():
        for name, location in commands.items():
            if only not in (None, name):
                continue
            module, attribute = location.split(":")
            command = getattr(import_module(f"fabric.cli.{module}"), attribute)
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name, no_args_is_help=True)
            else:
                app.command(name)(conventions.with_groups(command))
    return app


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit code."""
    named = next((name for names in COMMANDS.values() for name in names if name in arguments[:1]), None)
    try:
        copy_context().run(build_app(named), list(arguments), prog_name="fabricc")
    except SystemExit as stop:
        return int(stop.code or 0)
    except FabriccError as error:
        show_error(error, arguments)
        return error.exit_code
    finally:
        streams.changing.clear()
    return 0


def main() -> NoReturn:
    # Most objects live as long as the command, so frequent searches find nothing.
    gc.set_threshold(200_000, 20)
    streams.guard()
    try:
        code = run(sys.argv[1:])
    except BrokenPipeError:
        code = 1
    except KeyboardInterrupt:
        code = INTERRUPTED
    gc.freeze()  # spares the exit a search of them all
    sys.exit(code)
