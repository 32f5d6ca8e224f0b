"""The real plugin, against a NetBox look-alike on loopback."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlparse

import pytest

from fabric.errors import UnknownError
from tests.support.sites import make_site, refusals, write_site

pytest.importorskip("nornir_netbox")

TOKEN = "0123456789"
PAGE = 2


def choice(value):
    return {"value": value, "label": value.title()}


def device(name, role, model, **fields):
    return {
        "name": name,
        "role": {"id": 1, "name": role.title(), "slug": role},
        "device_type": {"model": model, "slug": model.lower(), "manufacturer": {"slug": "huawei"}},
        "site": {"slug": "hall1"},
        "platform": None,
        "status": choice("active"),
        "primary_ip": {"address": "192.0.2.7/24"},
        "custom_fields": {"sysname": None},
    } | fields


DEVICES = [
    device("Spine1", "spine", "CE8850-64CQ-EI"),
    device("Leaf1", "tor", "CE8861-4C-EI", custom_fields={"sysname": "H1-Leaf1"}),
    device("pdu1", "pdu", "AP8959"),
    device("gpu01", "server", "G5500", config_context={"nic": "connectx"}),
    device("Leaf2", "leaf", "CE8861-4C-EI", config_context={"ports": ["100GE1/1/1-2"]}),
]


class NetBox(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.server.status is None:
            self.rfile.read()  # silent until the client hangs up
            return
        devices = self.server.devices
        offset = int(parse_qs(urlparse(self.path).query).get("offset", [0])[0])
        following = f"http://127.0.0.1:{self.server.server_port}/api/dcim/devices/?offset={offset + PAGE}"
        page = {
            "results": devices[offset : offset + PAGE],
            "next": following if devices[offset + PAGE :] else None,
        }
        self.send_response(self.server.status if self.headers["Authorization"] == f"Token {TOKEN}" else 403)
        self.end_headers()
        self.wfile.write(json.dumps(page).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def netbox(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), NetBox) as server:
        server.devices, server.status = list(DEVICES), 200
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def port(netbox):
    return netbox.server_port


def config(port, token=TOKEN, plugin="NetBoxInventory2", more=""):
    return f"""
    inventory:
      plugin: {plugin}
      options: {{nb_url: 'http://127.0.0.1:{port}', nb_token: {token}, {more}}}
    """


def test_every_page_is_loaded(tmp_path, port):
    site = make_site(
        tmp_path,
        config=config(port),
        hosts=None,
        groups={"device_role__tor": {"data": {"role": "leaf"}}},
        cabling=[("leaf1", "100GE1/0/1", "gpu01", "eth2")],
    )
    assert {name: (each.role, each.sysname, each.ports) for name, each in site.switches.items()} == {
        "Spine1": ("spine", "Spine1", ()),
        "Leaf1": ("leaf", "H1-Leaf1", ("100GE1/0/1",)),
        "Leaf2": ("leaf", "Leaf2", ("100GE1/1/1", "100GE1/1/2")),
    }
    assert site.servers["gpu01"].nic == "connectx"
    access = site.switches["Spine1"].access
    assert (access.hostname, access.username) == ("192.0.2.7", "netops")
    assert len(site.select_switches("site__hall1")) == 3
    assert "`pdu1`" in site.notes[0].message


def test_a_refused_token_is_not_shown(tmp_path, port):
    (error,) = refusals(tmp_path, config=config(port, "hunter2"))
    assert "HTTP 403" in error.message
    assert "hunter2" not in repr(error)


def test_a_password_that_the_plugin_reads_as_a_number_is_refused(tmp_path, port):
    found = refusals(tmp_path, config=config(port), defaults="password: 0123")
    assert {error.message for error in found} == {"`password` must be text"}


def test_an_unreachable_source_is_unknown(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as closed, pytest.raises(UnknownError):
        closed.bind(("127.0.0.1", 0))
        make_site(tmp_path, config=config(closed.getsockname()[1]))


def test_an_unknown_plugin(tmp_path, port):
    (error,) = refusals(tmp_path, config=config(port, plugin="NetboxInventory2"))
    assert "did you mean `NetBoxInventory2`" in error.help
    assert error.source.line == 3


@pytest.mark.parametrize(("status", "code"), [(None, 3), (429, 3), (500, 3), (503, 3), (401, 2), (404, 2)])
def test_a_silent_or_failing_netbox(tmp_path, cli, netbox, port, status, code):
    netbox.status = status
    write_site(tmp_path, config=config(port, more="timeout: 0.2" if status is None else ""))
    outcome = cli("check", "-i", tmp_path)
    assert outcome.code == code
    assert (f"HTTP {status}" if status else "timed out") in outcome.out + outcome.err


@pytest.mark.parametrize("flatten", ["true", "false"])
def test_selection_fields(tmp_path, netbox, port, flatten):
    fields = {"role": choice("leaf"), "model": choice("CE8850-SAN"), "ports": [choice("100GE1/0/7")]}
    netbox.devices.append(device("Leaf9", "network", "Generic", custom_fields=fields))
    site = make_site(tmp_path, config=config(port, more=f"flatten_custom_fields: {flatten}"), cabling=None)
    leaf = site.switches["Leaf9"]
    assert (leaf.role, leaf.model.name, leaf.ports) == ("leaf", "CE8850-SAN", ("100GE1/0/7",))


@pytest.mark.parametrize(
    ("status", "severity"),
    [
        ("planned", "info"),
        ("inventory", "info"),
        *((each, "warning") for each in ("offline", "failed", "decommissioning")),
    ],
)
def test_a_device_out_of_service_is_named_and_left_alone(tmp_path, netbox, port, status, severity):
    netbox.devices.append(device("Leaf9", "leaf", "CE8850-64CQ-EI", status=choice(status)))
    cabling = [
        ("Leaf9", "100GE1/0/1", "Spine1", "100GE1/0/9"),
        ("Leaf2", "100GE1/1/1", "Spine1", "100GE1/0/2"),
    ]
    site = make_site(tmp_path, config=config(port), cabling=cabling)
    assert "Leaf9" not in site.switches and site.switches["Spine1"].ports == ("100GE1/0/2",)
    assert [(note.severity, note.message) for note in site.notes if "Leaf9" in note.message] == [
        (severity, f"skipped the hosts whose status is `{status}`: `Leaf9`"),
        ("info", f"skipped 1 row whose device `Leaf9` is {status}: 2"),
    ]
    asked = config(port, more=f"filter_parameters: {{status: [active, {status}]}}")
    assert "Leaf9" in make_site(tmp_path, config=asked, cabling=cabling).switches


def test_every_skipped_device_is_named_and_a_known_switch_warns(tmp_path, netbox, port):
    netbox.devices += [device(f"pdu{number}", "pdu", "AP8959") for number in (*range(1, 9), 8)]
    notes = make_site(tmp_path, config=config(port), cabling=None).notes
    assert [(note.severity, note.message.partition(" is ")[2]) for note in notes] == [
        ("warning", "`tor`: `Leaf1`"),
        ("info", "`pdu`: `pdu[1-8]`"),
    ]


@pytest.mark.parametrize("role", ["spine", "pdu"])
def test_a_namesake_does_not_replace_a_switch(tmp_path, netbox, port, role):
    netbox.devices.append(device("Spine1", role, "CE8850-64CQ-EI", site={"slug": "hall2"}))
    (error,) = refusals(tmp_path, config=config(port))
    assert "several devices named `Spine1`" in error.message
