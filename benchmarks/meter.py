"""Runs one command and writes its time and memory to a file: `python meter.py FILE COMMAND...`.

It is a small process of its own, because Linux starts a child's peak memory at the size of its parent.
"""

import json
import os
import re
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path


def family_kilobytes(pid):
    """All that a process holds, and the pages that its forks do not share; 0 if it has no fork."""
    with suppress(OSError, TypeError):  # one of them has just ended
        if forks := Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            return _kilobytes(pid, "Rss") + sum(_kilobytes(each, "Private_Dirty") for each in forks)
    return 0


def _kilobytes(pid, field):
    return int(re.search(rf"\n{field}: *(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1])


def main(target, *command):
    started, samples = time.perf_counter(), [0]
    pid = os.posix_spawnp(command[0], command, os.environ)

    def sample():
        while True:
            before = time.thread_time()
            samples.append(family_kilobytes(pid))
            time.sleep(max(0.02, 30 * (time.thread_time() - before)))  # takes 3% of a core at most

    threading.Thread(target=sample, daemon=True).start()
    _, status, usage = os.wait4(pid, 0)
    seconds, kilobytes = time.perf_counter() - started, max(usage.ru_maxrss, *samples)
    Path(target).write_text(json.dumps([seconds, kilobytes / 1024, usage.ru_utime + usage.ru_stime]))
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
