"""The catalogue and the lab list ports apart, and must agree."""

import pytest

from fabric.lab.models import find_model, fitted_ports
from fabric.lab.ports import Physical
from fabric.site.catalogue import MODELS
from fabric.site.ports import Port

DOUBLING = [name for name in MODELS if name.startswith(("CE6885", "CE6863E", "CE6866"))]


@pytest.mark.parametrize(
    ("model", "last"),
    [
        *((model, {25: 48, 50: 48, 100: 8, 200: 8}) for model in DOUBLING),
        ("CE6855-48XS8CQ", {10: 48, 100: 8, 200: 8}),
        ("CE8855-32CQ4BQ", {100: 36, 200: 36}),
        ("CE8851-32CQ4BQ", {100: 36, 200: 36}),
    ],
)
def test_the_last_port_of_each_rate(model, last):
    ports = [Port(f"{gbps}GE1/0/{number}") for gbps in (10, 25, 50, 100, 200, 400) for number in range(1, 66)]
    assert {port.gbps: port.number for port in ports if MODELS[model].has_port(port)} == last


@pytest.mark.parametrize("model", MODELS)
def test_the_catalogue_has_every_port_of_a_factory_switch(model):
    ports = fitted_ports(find_model(model), [])
    assert ports and all(MODELS[model].has_port(Port(str(port))) for port in ports)


@pytest.mark.parametrize(
    ("model", "doubled", "gone"),
    [
        ("CE8855-32CQ4BQ", (200, 34), "100GE1/0/34"),
        ("CE8855-32CQ4BQ", (200, 2), "100GE1/0/34"),
        ("CE6885-SAN-56F", (50, 7), "25GE1/0/7"),
        ("CE6855-48XS8CQ", (200, 1), "100GE1/0/1"),
    ],
)
def test_a_port_at_its_other_rate_replaces_the_factory_port(model, doubled, gone):
    factory = fitted_ports(find_model(model), [])
    switched = fitted_ports(find_model(model), [Physical(doubled[0], 1, 0, doubled[1])])
    assert (list(map(str, factory - switched)), len(switched)) == ([gone], len(factory))
