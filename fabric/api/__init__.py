"""The commands as functions. Nothing here prints, asks or exits; a failure is a `FabriccError`.

Each imports its own machinery, so that no command waits for another's, SSH above all.
"""

# ruff: noqa: F403
from fabric.api.arguments import *
from fabric.api.explanations import *
from fabric.api.jobs import *
from fabric.api.pinning import *
from fabric.api.runs import *
from fabric.api.servers import *
from fabric.api.switches import *
