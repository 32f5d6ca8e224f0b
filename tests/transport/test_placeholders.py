import socket

import pytest


@pytest.mark.parametrize("size", [(), ("--leaves", 2, "--spines", 1, "--servers-per-leaf", 1)])
def test_a_fresh_inventory_is_never_dialled(cli, tmp_path, monkeypatch, size):
    looked_up = []

    def getaddrinfo(host, *_, **__):
        looked_up.append(host)
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    cli("init", tmp_path / "inventory", *size)
    outcome = cli("verify", "-i", tmp_path / "inventory")
    assert (outcome.code, "placeholder" in outcome.out, looked_up) == (3, True, [])
