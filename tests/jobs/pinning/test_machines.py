import subprocess

import pytest

from fabric.errors import UnknownError
from fabric.jobs.pinning.hwloc import read_machine
from fabric.jobs.pinning.sysfs import live_machine
from tests.support.judges import require
from tests.support.machines import SHAPES, machine_xml, write_machine

FORMAT_1 = """<topology><object type="Machine" cpuset="0xf">
<object type="NUMANode" os_index="1" cpuset="0x5"><object type="Socket" cpuset="0x5">
<object type="Cache" depth="3" cpuset="0x5"><object type="Cache" depth="2" cpuset="0x1">
<object type="Core" cpuset="0x1"/></object><object type="Core" cpuset="0x4"/></object></object></object>
<object type="NUMANode" os_index="0" cpuset="0xa"><object type="Core" cpuset="0xa"/></object>
<object type="NUMANode" os_index="2" cpuset="0x0"/></object></topology>"""


def test_the_view_lists_domains_devices_and_caches(cli, tmp_path):
    rows = [line.split() for line in cli("pin", "--topology", write_machine(tmp_path, "C")).out.splitlines()]
    assert ["1", "24-47", "0,1", "mlx5_0,mlx5_1", "0xffffff000000"] in rows
    assert ["23", "92-95"] in rows


def test_format_1_with_domains_out_of_order_and_one_without_cpus(tmp_path):
    (tmp_path / "old.xml").write_text(FORMAT_1)
    cores = read_machine(tmp_path / "old.xml").cores
    assert [(core.cpus, core.numa, core.l3) for core in cores] == [
        ((0,), 1, 0),
        ((2,), 1, 0),
        ((1, 3), 0, None),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "saved.xml").write_text(machine_xml(**SHAPES["C"]), encoding, newline="\r\n")
    assert read_machine(tmp_path / "saved.xml") == read_machine(write_machine(tmp_path, "C"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not well-formed"),
        (FORMAT_1[:200], "not well-formed"),
        ("<html/>", "root element"),
        ("<topology/>", "no cores"),
        (FORMAT_1.replace("0x4", "four"), "hexadecimal"),
        (FORMAT_1.replace("0x4", "0x1"), "two cores"),
        (FORMAT_1.replace("0x4", "0x1" + "," * 600), "limit"),
        (FORMAT_1.replace('"2"', '"two"'), "not a number"),
        ('<!DOCTYPE topology [<!ENTITY a "b">]><topology/>', "entities"),
        ("<topology>" + "<object>" * 99 + "</object>" * 99 + "</topology>", "nested"),
    ],
    ids=lambda value: value[:16],
)
def test_a_bad_file_is_refused_with_its_cause(cli, tmp_path, text, cause):
    (tmp_path / "bad.xml").write_text(text)
    outcome = cli("pin", "--topology", "bad.xml")
    assert outcome.code == 2 and cause in outcome.err and "bad.xml" in outcome.err


def test_sysfs_with_interleaved_sockets_and_an_npu(tmp_path):
    files = {"devices/system/cpu/online": "0-7"}
    for cpu in range(8):
        socket, folder = "1,3,5,7" if cpu % 2 else "0,2,4,6", f"devices/system/cpu/cpu{cpu}"
        files[f"{folder}/topology/thread_siblings_list"] = f"{cpu % 4},{cpu % 4 + 4}"
        files[f"{folder}/topology/core_siblings_list"] = files[f"{folder}/cache/index3/shared_cpu_list"] = (
            socket
        )
        files[f"{folder}/cache/index3/level"] = "3"
        files[f"devices/system/node/node{cpu % 2}/cpulist"] = socket
    cards = {"01": ("0x120000", "0x19e5", "0xd802"), "02": ("0x020000", "0x15b3", "0x101d")}
    for bus, identity in (cards | {"03": ("0x030000", "0x19e5", "0x1711")}).items():
        for name, value in zip(
            ("class", "vendor", "device", "local_cpulist"), (*identity, "1,3,5,7"), strict=True
        ):
            files[f"bus/pci/devices/0000:{bus}:00.0/{name}"] = value
    files["bus/pci/devices/0000:02:00.0/infiniband/mlx5_0/node_type"] = "1: CA"
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")

    machine = live_machine(tmp_path)
    cores = [(core.cpus, core.numa, core.l3) for core in machine.cores]
    assert cores == [((0, 4), 0, 0), ((2, 6), 0, 0), ((1, 5), 1, 1), ((3, 7), 1, 1)]
    devices = [
        (device.name, machine.numa_of(device.cpus)) for device in (*machine.accelerators, *machine.nics)
    ]
    assert devices == [("NPU 0", {1}), ("mlx5_0", {1})]

    (tmp_path / "bus/pci/devices/0000:01:00.0/class").unlink()
    with pytest.raises(UnknownError, match="0000:01:00"):
        live_machine(tmp_path)


def test_without_sysfs_the_machine_is_unknown(tmp_path):
    with pytest.raises(UnknownError):
        live_machine(tmp_path)


def test_sysfs_and_lstopo_agree_on_this_machine(tmp_path):
    require("lstopo-no-graphics")
    subprocess.run(["lstopo-no-graphics", "--disallowed", "--of", "xml", "here.xml"], check=True)
    assert live_machine().cores == read_machine(tmp_path / "here.xml").cores


@pytest.mark.parametrize(
    ("name", "shape", "accelerator_domains"),
    [
        ("epyc7451-8numa-smt", (8, 16, 48, 96), []),
        ("epyc7763-2numa-16l3", (2, 16, 128, 128), []),
        ("xeon-interleaved-smt-3gpu-ib", (2, 2, 12, 24), [0, 1, 1]),
        ("power8-4gpu-sparse-cpus", (2, 8, 8, 16), [0, 0, 1, 1]),
        ("dgx2-16gpu-v2", (2, 2, 4, 4), [0] * 8 + [1] * 8),
        ("dgx2-16gpu-v3", (2, 2, 4, 4), [0] * 8 + [1] * 8),
    ],
)
def test_real_machines(samples, name, shape, accelerator_domains):
    machine = read_machine(samples / "hwloc" / f"{name}.xml")
    assert tuple(map(len, (machine.domains, machine.caches, machine.cores, machine.cpus))) == shape
    assert [machine.numa_of(each.cpus) for each in machine.accelerators] == [{n} for n in accelerator_domains]


def test_blank_lines_before_the_xml_count_in_an_error(cli, tmp_path):
    (tmp_path / "bad.xml").write_text("\n\n<topology>\n<<")
    assert "bad.xml:4" in cli("pin", "--topology", "bad.xml").err
