"""Everything that can be typed."""

from fabric.lab.commands import (
    breakout,
    buffers,
    ecn,
    foreign,
    interfaces,
    pfc,
    qos,
    routing,
    session,
    transactions,
)
from fabric.lab.displays import configuration, counters, health, lossless, peers, system
from fabric.lab.registry import CommandTable

ALL_COMMANDS = CommandTable(
    *(module.COMMANDS for module in (breakout, routing, peers)),
    *(module.COMMANDS for module in (buffers, ecn, foreign, interfaces, pfc, qos, session, transactions)),
    *(module.COMMANDS for module in (configuration, counters, health, lossless, system)),
)
