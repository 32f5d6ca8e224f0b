"""Two samples of the switches, some seconds apart."""

from collections.abc import Callable, Sequence

from fabric.observe.collect import sample
from fabric.site.model import Site, Switch
from fabric.transport.fleet import Fleet
from fabric.transport.options import Options
from fabric.vrp.snapshot import ALL_COMMANDS, COUNTER_COMMANDS, Snapshot


def sample_twice(
    site: Site,
    switches: Sequence[Switch],
    interval_s: float,
    options: Options,
    on_done: Callable[[str], None] | None = None,
) -> tuple[dict[str, Snapshot], dict[str, Snapshot]]:
    """The earlier and the later snapshots. A switch that fails the first time is not dialled again."""
    with Fleet(site, options) as fleet:
        earlier = sample(fleet, switches, COUNTER_COMMANDS, on_done, keep=True)
        answering = [switch for switch in switches if not earlier[switch.name].failure]
        if answering:
            fleet.stop.wait(interval_s)
        return earlier, earlier | sample(fleet, answering, ALL_COMMANDS, on_done)
