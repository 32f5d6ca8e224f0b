"""`fabricc drain`, `undrain` and `reboot`."""

from typing import Annotated

from typer import Argument, Option

from fabric import api
from fabric.cli import options, rollout_console
from fabric.cli.output import Reporting

Hosts = Annotated[list[str], Argument(metavar="HOST...", help="Switches, named as for `--limit`.")]
MayItGo = Annotated[bool, Option("--dry-run", help="Send nothing. Exits 0 if it may be done now, else 1.")]
Window = Annotated[
    float | None,
    Option(
        "--interval", min=0.01, metavar="S", help="Count bytes this long to prove a drain; 10 by default."
    ),
]


def drain(
    hosts: Hosts,
    inventory: options.Inventory = options.INVENTORY,
    allow: options.Allow = None,
    yes: options.Yes = False,
    dry_run: MayItGo = False,
    interval: Window = None,
    waves: rollout_console.Waves = rollout_console.WAVES,
    reporting: Reporting = options.REPORTING,
    ssh: options.Ssh = options.SSH,
) -> None:
    """Steer traffic away from switches, and prove that it has left.

    The plan's `rollout.drain` says how. They stay drained, also over a reboot:
    fabricc drain Spine1 -m "new optics"
    """
    with rollout_console.console_for(yes, reporting) as console:
        result = api.drain(
            api.load(inventory),
            hosts,
            allow=allow,
            dry_run=dry_run,
            interval=interval,
            operator=console,
            ssh=ssh,
            **waves,
        )
    rollout_console.finish(result, reporting)


def undrain(
    hosts: Hosts,
    inventory: options.Inventory = options.INVENTORY,
    yes: options.Yes = False,
    dry_run: MayItGo = False,
    force: Annotated[bool, Option("--force", help="Even if links, peers or prefixes are missing.")] = False,
    after_wave: rollout_console.AfterWave = None,
    message: rollout_console.Message = None,
    reporting: Reporting = options.REPORTING,
    reboot_timeout: rollout_console.RebootTimeout = rollout_console.REBOOT_TIMEOUT_S,
    ssh: options.Ssh = options.SSH,
) -> None:
    """Give drained switches their traffic again.

    It waits until links, peers and prefixes are as before the drain:
    fabricc undrain Spine1
    """
    with rollout_console.console_for(yes, reporting) as console:
        result = api.undrain(
            api.load(inventory),
            hosts,
            dry_run=dry_run,
            force=force,
            reboot_timeout=reboot_timeout,
            after_wave=after_wave,
            message=message,
            operator=console,
            ssh=ssh,
        )
    rollout_console.finish(result, reporting)


def reboot(
    hosts: Hosts,
    inventory: options.Inventory = options.INVENTORY,
    allow: options.Allow = None,
    yes: options.Yes = False,
    dry_run: MayItGo = False,
    interval: Window = None,
    waves: rollout_console.Waves = rollout_console.WAVES,
    reporting: Reporting = options.REPORTING,
    reboot_timeout: rollout_console.RebootTimeout = rollout_console.REBOOT_TIMEOUT_S,
    ssh: options.Ssh = options.SSH,
) -> None:
    """Save and reboot switches, in waves that the cabling can bear.

    Each is drained first if the plan has `rollout.drain`:
    fabricc reboot 'Spine[1-4]'
    """
    with rollout_console.console_for(yes, reporting) as console:
        result = api.reboot(
            api.load(inventory),
            hosts,
            allow=allow,
            dry_run=dry_run,
            interval=interval,
            reboot_timeout=reboot_timeout,
            operator=console,
            ssh=ssh,
            **waves,
        )
    rollout_console.finish(result, reporting)
