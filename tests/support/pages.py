"""Running the commands that a page of the manual shows."""

import shlex


def run(cli, script):
    """Each line must exit 0, or as its `# exits N` says. Returns the last outcome."""
    for line in script.splitlines():
        outcome = cli(*shlex.split(line, comments=True)[1:])
        assert outcome.code == int(line.partition("# exits ")[2] or 0), f"{line}\n{outcome.out}{outcome.err}"
    return outcome
