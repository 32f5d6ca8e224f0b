"""How to connect. Importing this loads no SSH library."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    timeout: float = 30.0  # seconds of silence, while connecting or before a reply
    workers: int = 20
    accept_new_host_keys: bool = False
    # Given a question, returns a password. Asked at most once for each user name.
    ask_password: Callable[[str], str] | None = None
    # Given a host's name and the next piece of its dialogue, without secrets. Any thread may call it.
    transcript: Callable[[str, str], None] | None = None
    line_by_line: bool = False  # type no `display` command ahead

    @property
    def patience(self) -> float:
        """Seconds for a commit, a save or a busy system: three minutes by default."""
        return 6 * self.timeout
