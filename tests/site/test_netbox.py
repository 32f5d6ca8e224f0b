"""The real plugin, against a NetBox look-alike on loopback."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlparse

import pytest

from fabric.errors import UnknownError
from tests.support.sites import make_site, refusals

pytest.importorskip("nornir_netbox")

TOKEN = "0123456789"
PAGE = 2


def device(name, role, model, **fields):
    return {
        "name": name,
        "role": {"id": 1, "name": role.title(), "slug": role},
        "device_type": {"model": model, "slug": model.lower(), "manufacturer": {"slug": "huawei"}},
        "site": {"slug": "hall1"},
        "platform": None,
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
        offset = int(parse_qs(urlparse(self.path).query).get("offset", [0])[0])
        following = f"http://127.0.0.1:{self.server.server_port}/api/dcim/devices/?offset={offset + PAGE}"
        page = {
            "results": DEVICES[offset : offset + PAGE],
            "next": following if DEVICES[offset + PAGE :] else None,
        }
        self.send_response(200 if self.headers["Authorization"] == f"Token {TOKEN}" else 403)
        self.end_headers()
        self.wfile.write(json.dumps(page).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def port(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), NetBox) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port
        server.shutdown()


def config(port, token=TOKEN, plugin="NetBoxInventory2"):
    return f"""
    inventory:
      plugin: {plugin}
      options: {{nb_url: 'http://127.0.0.1:{port}', nb_token: {token}}}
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
    assert "Failed to get data" in error.message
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
