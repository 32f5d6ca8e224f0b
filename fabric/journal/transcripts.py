"""One private file for each switch, with all that a run typed and read."""

import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from fabric.journal.store import open_private


class Transcripts:
    """Takes the transport's text, which is free of secrets. It keeps none until the run has a folder."""

    def __init__(self) -> None:
        self._folder: Path | None = None

    def begin(self, folder: Path) -> None:
        with suppress(OSError):
            folder.mkdir(mode=0o700, exist_ok=True)
        self._folder = folder

    def __bool__(self) -> bool:
        """False until then, which spares the transport the search for secrets."""
        return self._folder is not None

    def __call__(self, host: str, text: str) -> None:
        if not self._folder:
            return
        # A full disk must not break off a dialogue; the journal stops the run at its next step.
        with suppress(OSError):
            file = open_private(f"{self._folder}/{quote(host, safe='')}.log", os.O_WRONLY | os.O_APPEND)
            try:
                os.write(file, text.encode(errors="replace"))  # a buffered file costs twice the system calls
            finally:
                os.close(file)
