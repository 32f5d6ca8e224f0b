import json
from datetime import date
from pathlib import Path

import jsonschema
import pytest
import yaml

from fabric.errors import FabriccError, InputError
from fabric.site.ports import Port
from fabric.site.save import yaml_text
from fabric.site.schema import plan_schema
from tests.support.sites import example, example_text, make_site, parse_plan, refusals

PLAN = example_text("plan")
SCHEMA = jsonschema.Draft202012Validator(plan_schema())

SAME_PLAN = [
    ("dscp: 24", "dscp: cs3"),
    ("dscp: 24", "dscp: [CS3]"),
    ("dscp: 24", "dscp: '24'"),
    ("dscp: 24", "dscp: 024"),
    ("dscp: 24", "dscp: 0x18"),
    ("dscp: 24", "dscp: 24-24"),
    ("weight: 65", "weight: 65%"),
    ("weight: 65", "weight: 65.0"),
    ("detect_ms: 100", "detect_ms: 100ms"),
    ("detect_ms: 100", "detect_ms: 0.1 S"),
    ("drr", "DRR"),
    ("auto", "Auto"),
    ("true", "Yes"),
    ("true", "'on'"),
    ("classes:", "Classes:"),
    ("priority:", "PRIORITY:"),
    ("ecn:\n  mode: ai", "ecn: AI"),
    ("version: 1", "---\nversion: '1'"),
    ("version: 1", "version: 1\noverrides:\nwaivers:\nnames:"),
    (
        "{priority: 0, scheduling: drr, weight: 5}",
        "{<<: {priority: 0, weight: 9}, scheduling: drr, weight: 5}",
    ),
]


def errors(text):
    with pytest.raises(InputError) as caught:
        parse_plan(text)
    return caught.value.findings


@pytest.mark.parametrize(("usual", "typed"), SAME_PLAN)
def test_spellings_give_the_same_plan_and_fit_the_schema(usual, typed):
    assert usual in PLAN
    text = PLAN.replace(usual, typed)
    assert parse_plan(text).model_dump() == parse_plan(PLAN).model_dump()
    SCHEMA.validate(yaml.safe_load(text))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "gbk"])
def test_encodings_and_crlf(tmp_path, encoding):
    site = make_site(tmp_path, plan=f"# 计划\n{PLAN}".replace("\n", "\r\n").encode(encoding))
    assert site.plan == parse_plan(PLAN)
    assert site.plan_lines["classes", "roce", "dscp"].line == 6


def test_dscp_names_ranges_and_lists():
    plan = parse_plan("classes:\n  a:\n    priority: 1\n    dscp: af41, ef, 8-10, 9")
    assert plan.classes["a"].dscp == (34, 46, 8, 9, 10)


@pytest.mark.parametrize(
    ("usual", "typed", "line", "said"),
    [
        ("priority: 4", "priority: true", 5, "`true` is not a number"),
        ("weight: 65", "weight: 6.5", 5, "not a whole number"),
        ("dscp: 24", "dscp: 1:30", 5, "`1:30` is not a DSCP"),
        ("dscp: 24", "dscp: yes", 5, "`yes` is not a DSCP"),
        ("dscp: 24", "dscp: 24, 26", 5, "brackets around a list"),
        ("dscp: 24", "dscp: 0-999999999", 5, "is not a DSCP"),
        ("priority: 4", "prority: 4", 5, "did you mean `priority`"),
        ("priority: 4, ", "", 5, "`classes.roce` has no `priority`"),
        ("lossless: true", "lossless: 1", 5, "neither true nor false"),
        ("xoff: auto", "xoff: atuo", 9, "did you mean `auto`"),
        ("xoff: auto", "xoff: 6", 9, "`{dynamic: 6}`"),
        ("xoff: auto", "xoff: {dynamc: 6}", 9, "did you mean `dynamic`"),
        ("xoff: auto", "xoff: {dynamic: 6, static_kb: 9}", 9, "exactly one"),
        ("xoff: auto", "xoff: {static_kb: 1.000}", 9, "not a whole number"),
        ("  xoff", "\txoff", 9, "tab"),
        ("xoff: auto", "xoff: auto\n  xoff: default", 10, "twice, first on line 9"),
        ("xoff: auto", "xoff: auto\n  XOFF: default", 10, "twice, first on line 9"),
        ("weight: 65, lossless: true}", "weight: 65", 5, "not valid YAML"),
        ("mode: ai", "mode: static\n  low_kb: 7", 14, "one low and one high"),
        ("mode: ai", "mode: static", 14, "one low and one high"),
        ("lossless: true", "ecn: {low_kb: 1, high_cells: 9, probability: 5}", 5, "same unit"),
        ("version: 1", "version: 2", 1, "version 1 only"),
        ("version: 1", "version: true", 1, "not a number"),
        ("mode: ai", "mode: ai\n---\nrouting: up-down", 17, "second YAML document"),
        ("mode: ai", "mode: !!python/name:os.getcwd x", 15, "tags"),
        ("mode: ai", "mode: a\x07i", 15, "control character"),
        ("version: 1", "waivers: [{code: a, reason: b, expires: 01/02/2030}]", 1, "not a date"),
    ],
)
def test_one_mistake_is_one_error_on_its_line(usual, typed, line, said):
    text = PLAN.replace(usual, typed)
    (error,) = errors(text)
    assert said in f"{error.message} {error.help}"
    assert error.help
    assert (error.source.line, error.source.text) == (line, text.split("\n")[line - 1])


@pytest.mark.parametrize(
    ("key", "name"),
    [
        *(
            ("diffserv_domain", name)
            for name in ("a b", "a?", "a\nreboot", "a\n", "\x1b", "no", "x" * 32, "域")
        ),
        *(("port_group", name) for name in ("ALL", "group", "x" * 33, "")),
        *(("drop_profile", name) for name in ("bri", "x" * 29)),
    ],
)
def test_names_that_a_switch_would_misread(key, name):
    (error,) = errors(f"{PLAN}names: {{{key}: {json.dumps(name)}}}")
    assert key in error.message
    assert error.message.isprintable()


def test_values_out_of_range_are_left_to_check_but_shown_in_the_schema():
    text = PLAN.replace("priority: 4", "priority: 9").replace("dscp: 24", "dscp: 64")
    assert parse_plan(text).classes["roce"].dscp == (64,)
    assert len(list(SCHEMA.iter_errors(yaml.safe_load(text)))) == 2


@pytest.mark.parametrize(("usual", "typed"), [("priority: 4, ", ""), ("pfc:", "pfk:"), ("drr", "wrr")])
def test_the_schema_refuses_mistakes(usual, typed):
    assert not SCHEMA.is_valid(yaml.safe_load(PLAN.replace(usual, typed)))


def test_schema_command(cli):
    jsonschema.Draft202012Validator.check_schema(cli("schema").json)


def test_every_file_reports_at_once(tmp_path):
    found = refusals(
        tmp_path,
        plan=PLAN.replace("weight", "wieght").replace("mode: ai", "mode: ia"),
        hosts=example_text("hosts").replace("[spine]", "[spien]"),
        groups=example_text("groups").replace("CE8861-4C-EI", "CE8861"),
        cabling=example_text("cabling").replace("Leaf2,100GE1/0/1", "Leaf2,1"),
    )
    assert [(Path(each.source.file).stem, each.source.line) for each in found] == [
        ("cabling", 8),
        ("groups", 3),
        ("hosts", 1),
        ("plan", 5),
        ("plan", 6),
        ("plan", 15),
    ]
    assert "`CE8861-4C-EI`" in found[1].help


def alias_bomb(merge):
    levels = ["a0: &a0 {x: 1, y: 2}"]
    for n in range(1, 25):
        uses = [f"*a{n - 1}"] * 9
        body = "{" + ", ".join(f"k{i}: {{<<: {use}}}" for i, use in enumerate(uses)) + "}"
        levels.append(f"a{n}: &a{n} " + (body if merge else f"[{', '.join(uses)}]"))
    return "\n".join(levels)


@pytest.mark.parametrize("file", ["plan", "hosts"])
@pytest.mark.parametrize(
    "text",
    [
        alias_bomb(False),
        alias_bomb(True),
        "a: " + "[" * 10_000 + "]" * 10_000,
        "- " * 10_000,
        "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(5000)),
    ],
    ids=["aliases", "merges", "flow", "block", "alias-chain"],
)
def test_limits(tmp_path, file, text):
    (error,) = refusals(tmp_path, **{file: text})
    assert "limit" in error.message


def test_a_described_model(tmp_path):
    models = {"ce9866": {"dialect": "v300-b", "ports": "400GE1/0/1-128", "buffer_mb": 160, "cell_bytes": 256}}
    hosts = {"S": {"data": {"role": "spine", "model": "CE9866"}}}
    model = make_site(tmp_path, plan=example("plan") | {"models": models}, hosts=hosts).switches["S"].model
    assert (model.dialect.name, model.buffer_bytes, model.cell_bytes) == ("V300-B", 160 * 2**20, 256)
    assert model.buffer_confirmed and model.cell_confirmed
    assert [model.has_port(Port(f"400GE1/0/{n}")) for n in (128, 129)] == [True, False]


def test_a_corrected_model_keeps_the_rest(tmp_path):
    site = make_site(tmp_path, plan=PLAN + "models: {CE8861-4C-EI: {buffer_mb: 16MB}}")
    model = site.switches["Leaf1"].model
    assert (model.buffer_bytes, model.cell_bytes, model.cell_confirmed) == (16 * 2**20, 256, False)


def test_a_new_model_needs_a_dialect_and_ports(tmp_path):
    (error,) = refusals(tmp_path, plan=PLAN + "models: {CE9866: {buffer_mb: 16}}")
    assert "`dialect` and `ports`" in error.message


def test_a_model_without_pfc_is_refused_by_name(tmp_path):
    with pytest.raises(FabriccError, match=r"CE6881H-48S6CQ.*no PFC") as caught:
        make_site(tmp_path, groups=example_text("groups").replace("CE8850-64CQ-EI", "CE6881H-48S6CQ"))
    assert caught.value.exit_code == 1


def test_a_saved_plan_reads_back():
    extra = "names: {diffserv_domain: '010', port_group: 'null'}\n"
    extra += "waivers: [{code: a, reason: 'no', expires: 2030/1/2}]"
    plan = parse_plan(PLAN + extra)
    assert plan.waivers[0].expires == date(2030, 1, 2)
    assert parse_plan(yaml_text(plan)) == plan


def test_the_schema_describes_a_key_wherever_it_is_inherited():
    sections = plan_schema()["$defs"]
    for section in ("Buffers", "Pfc"):
        assert sections[section]["properties"]["xoff"]["description"] == "Where pausing starts."
