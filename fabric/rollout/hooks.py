"""The user's own programs, run before and after a wave. No shell reads their words."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from fabric.errors import FabriccError, InputError

BEFORE, AFTER = "--before-wave", "--after-wave"
_STDERR = 2  # stdout may hold a report that a program reads


class HookError(FabriccError):
    code = "hook-failed"


class Hook(NamedTuple):
    flag: str
    words: Sequence[str]

    def run(self, hosts: Iterable[str], facts: Mapping[str, str]) -> None:
        """Its arguments may hold a token, so no message repeats them."""
        try:
            code = subprocess.call(
                [*self.words, *hosts], stdin=subprocess.DEVNULL, stdout=_STDERR, env={**os.environ, **facts}
            )
        except OSError as error:
            raise HookError(f"`{self.flag} {self.words[0]}` could not be run: {error.strerror}") from None
        if code:
            raise HookError(f"`{self.flag} {self.words[0]}` ended with status {code}", "see its output above")


def parse_hooks(before: str | None, after: str | None) -> dict[str, Hook]:
    given = {BEFORE: before, AFTER: after}
    return {flag: _parse(flag, command) for flag, command in given.items() if command is not None}


def _parse(flag: str, command: str) -> Hook:
    help = "give a program and its arguments; no shell reads them, so put a pipe or a variable in a script"
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"`{flag}` cannot be split into words: {str(error).lower()}", help) from None
    if not words or not shutil.which(words[0]):
        raise InputError(f"`{flag}` names no program that can be run: `{''.join(words[:1])}`", help)
    return Hook(flag, words)
