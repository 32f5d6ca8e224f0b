"""The edits that take one interface from a state to another, in an order that the switch accepts."""

from collections.abc import Iterator
from functools import lru_cache

from fabric.compiler.edit import Edit, differ, listed
from fabric.site.dialects import Dialect
from fabric.site.units import Size
from fabric.switch.state import DEFAULT, DEFAULT_TRUST, Interface, PfcBinding, Queue


@lru_cache(maxsize=4096)
def port_edits(dialect: Dialect, old: Interface, new: Interface) -> tuple[Edit, ...]:
    return (*_link(old, new), *_scheduling(old, new), *_pfc(dialect, old, new), *_ecn(old, new))


def _link(old: Interface, new: Interface) -> Iterator[Edit]:
    if old.shutdown != new.shutdown:
        difference = differ("shutdown", "shutdown", old.shutdown, new.shutdown)
        yield Edit(difference, ("shutdown" if new.shutdown else "undo_shutdown",))
    if old.trust != new.trust:
        difference = differ("trust", "trust", old.trust, new.trust)
        yield Edit(difference, ("undo_trust",) if new.trust == DEFAULT_TRUST else ("trust", new.trust))
    if old.domain != new.domain:
        difference = differ("domain", "the DiffServ domain", old.domain, new.domain)
        yield Edit(difference, ("undo_upstream",) if new.domain == DEFAULT else ("upstream", new.domain))


def _scheduled(interface: Interface, mode: str) -> tuple[int, ...]:
    return tuple(number for number, queue in enumerate(interface.queues) if queue.scheduling == mode)


def _scheduling(old: Interface, new: Interface) -> Iterator[Edit]:
    was_drr, drr = _scheduled(old, "drr"), _scheduled(new, "drr")
    was_lpq, lpq = _scheduled(old, "lpq"), _scheduled(new, "lpq")
    drr_list = differ("scheduling", "the list of DRR queues", listed(was_drr), listed(drr))
    lpq_list = differ("scheduling", "the list of LPQ queues", listed(was_lpq), listed(lpq))
    if leaving := tuple(number for number in was_drr if number not in drr):
        yield Edit(drr_list, ("undo_drr", leaving))
    if leaving := tuple(number for number in was_lpq if number not in lpq):
        yield Edit(lpq_list, ("scheduling", "pq", leaving))
    # Whole lists, and the weights after them, are right whether a list adds to the old one or replaces it.
    if set(lpq) - set(was_lpq):
        yield Edit(lpq_list, ("scheduling", "lpq", lpq))
    if set(drr) - set(was_drr):
        yield Edit(drr_list, ("scheduling", "drr", drr))
    for number in drr:
        weight = new.queues[number].weight
        was = old.queues[number].weight if number in was_drr else weight
        if was != weight or was_drr != drr:
            difference = differ("scheduling", f"the weight of queue {number}", was, weight)
            yield Edit(difference, ("weight", number, weight))


def _binding(pfc: PfcBinding | None) -> str:
    return f"on (profile {pfc.profile}, mode {pfc.mode})" if pfc else "off"


def _pfc(dialect: Dialect, old: Interface, new: Interface) -> Iterator[Edit]:
    rebinding = bool(old.pfc and new.pfc and old.pfc != new.pfc)
    buffers = [
        edit
        for number, (was, queue) in enumerate(zip(old.queues, new.queues, strict=True))
        if was != queue or rebinding
        for edit in (
            *_threshold(dialect, number, was, queue, rebinding),
            *_sizes(dialect, number, was, queue, rebinding),
        )
    ]
    undone = [edit for edit in buffers if edit.command and edit.command[0].startswith("undo")]
    yield from undone
    if old.pfc != new.pfc:
        difference = differ("pfc", "PFC", _binding(old.pfc), _binding(new.pfc))
        if old.pfc:
            yield Edit(difference, ("undo_pfc",))
        if new.pfc:
            yield Edit(difference, ("pfc", *new.pfc))
    yield from (edit for edit in buffers if edit not in undone)


def _thresholds(queue: Queue, dialect: Dialect) -> tuple[Size | None, Size | None]:
    return queue.buffer("xoff", dialect), queue.buffer("xon", dialect) if dialect.xon else None


def _threshold(dialect: Dialect, number: int, old: Queue, new: Queue, resend: bool) -> Iterator[Edit]:
    """Xoff and xon share one command."""
    (was_xoff, was_xon), (xoff, xon) = _thresholds(old, dialect), _thresholds(new, dialect)
    if was_xoff == xoff and was_xon != xon:
        difference = differ("pfc", f"the xon of queue {number}", was_xon, xon)
    else:
        difference = differ("pfc", f"the xoff of queue {number}", was_xoff, xoff)
    changed = (was_xoff, was_xon) != (xoff, xon)
    if not (new.xoff or (new.xon and dialect.xon)):
        if changed:
            yield Edit(difference, ("undo_threshold", number, was_xoff, was_xon))
    elif changed or resend or (new.xoff and not old.xoff):
        needs_xon = dialect.xon == "threshold" or new.xon or was_xon != xon
        if new.xon_is_offset:  # a line without the offset may reset it, even one that no plan can set
            xon = new.xon
        yield Edit(difference, ("threshold", number, xoff, xon if needs_xon else None))


def _sizes(dialect: Dialect, number: int, old: Queue, new: Queue, resend: bool) -> Iterator[Edit]:
    for name in ("guaranteed", "headroom"):
        was, size = old.buffer(name, dialect), new.buffer(name, dialect)
        difference = differ("pfc", f"the {name} buffer of queue {number}", was, size)
        if not getattr(new, name):
            if was != size:
                yield Edit(difference, (f"undo_{name}", number))
        elif size != getattr(old, name) or (resend and name in dialect.queue_defaults):
            yield Edit(difference, (name, number, size))


def _ecn(old: Interface, new: Interface) -> Iterator[Edit]:
    for number, (was, queue) in enumerate(zip(old.queues, new.queues, strict=True)):
        if (was.drop_profile, was.ecn) == (queue.drop_profile, queue.ecn):
            continue
        marking = differ("ecn", f"static ECN on queue {number}", was.ecn, queue.ecn)
        profile = differ("ecn", f"the drop profile of queue {number}", was.drop_profile, queue.drop_profile)
        if was.ecn and not queue.ecn:
            yield Edit(marking, ("undo_ecn", number))
        if was.drop_profile != queue.drop_profile:
            yield Edit(
                profile, ("wred", number, queue.drop_profile) if queue.drop_profile else ("undo_wred", number)
            )
        if queue.ecn:
            yield Edit(marking, ("ecn", number))
