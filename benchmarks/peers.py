"""The other tools, run by their own environment's Python. Each prints its result as JSON."""

import json
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median


def cpu_ms(work, repeats=30):
    """The first call loads rule books and templates, and is not counted."""
    output, times = work(), []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return {"ms": 1000 * median(times), "output": output}


def annet(running, wanted):
    from annet import api, hardware, rulebook
    from annet.annlib.netdev.views.hardware import HardwareView

    hardware.hardware_connector.set(hardware.AnnetHardwareProvider)
    rulebook.rulebook_provider_connector.set(rulebook.DefaultRulebookProvider)
    model = HardwareView("Huawei CE8850-64CQ-EI", "")
    old, new = Path(running).read_text(), Path(wanted).read_text()

    def work():
        before, after, _ = api._read_old_new_hw(running, old, wanted, new, model)
        return api._format_patch_blocks(
            api._read_old_new_diff_patch(before, after, model, False)[3], model, " "
        )

    return cpu_ms(work)


def hier_config(running, wanted):
    from hier_config import Platform, WorkflowRemediation, get_hconfig_fast_load

    old, new = Path(running).read_text(), Path(wanted).read_text()

    def work():
        workflow = WorkflowRemediation(
            *(get_hconfig_fast_load(Platform.HUAWEI_VRP, text) for text in (old, new))
        )
        return "\n".join(
            line.cisco_style_text() for line in workflow.remediation_config.all_children_sorted()
        )

    return cpu_ms(work)


def _nornir(folder):
    from nornir import InitNornir

    files = {
        f"{kind}_file": f"{folder}/{name}.yaml"
        for kind, name in (("host", "hosts"), ("group", "groups"), ("defaults", "defaults"))
    }
    return InitNornir(
        inventory={"plugin": "SimpleInventory", "options": files},
        runner={"plugin": "threaded", "options": {"num_workers": 20}},
        logging={"enabled": False},
    )


def nornir_load(folder):
    return {"hosts": len(_nornir(folder).inventory.hosts)}


def nornir_push(folder, *lines):
    from nornir_netmiko import netmiko_commit, netmiko_send_config

    def push(task):
        task.run(netmiko_send_config, config_commands=list(lines))
        task.run(netmiko_commit)

    nornir = _nornir(folder)
    nornir.run(push).raise_on_error()
    nornir.close_connections()
    return {"hosts": len(nornir.inventory.hosts)}


def paramiko_push(hosts, *lines):
    """The floor: log in, and send each line after its prompt. Nothing is read back, checked or saved."""
    import paramiko

    def push(host):
        connection = socket.create_connection((host["hostname"], host["port"]))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with paramiko.Transport(connection) as transport:
            transport.connect(username=host["username"], password=host["password"])
            shell = transport.open_session()
            shell.get_pty(width=511)
            shell.invoke_shell()
            for line in (None, "system-view", *lines, "commit", "return"):
                if line:
                    shell.sendall(f"{line}\n".encode())
                reply = b""
                while not reply.endswith((b">", b"]")):
                    reply += shell.recv(65536) or sys.exit("the lab closed the connection")

    with ThreadPoolExecutor(20) as pool:
        return {"hosts": len(list(pool.map(push, json.loads(Path(hosts).read_text()))))}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
