import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fabric.errors import InputError
from fabric.files import decode, read_text, write_text
from tests.support.sites import example_text


def test_a_file_past_the_limit_is_refused(tmp_path):
    (tmp_path / "big").write_bytes(b"x" * 11)
    assert read_text(tmp_path / "big", 11) == "x" * 11
    with pytest.raises(InputError, match="limit"):
        read_text(tmp_path / "big", 10)


def test_writing_keeps_a_link_and_private_permissions(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    write_text(link, "new")
    assert link.is_symlink() and target.read_text() == "new"
    assert target.stat().st_mode & 0o777 == 0o600
    assert len(list(tmp_path.iterdir())) == 2


def test_an_open_descriptor_is_written_to(tmp_path):
    with (tmp_path / "log").open("w") as log:
        print("first", file=log, flush=True)
        write_text(tmp_path / f"/dev/fd/{log.fileno()}", "second")
    assert (tmp_path / "log").read_text() == "first\nsecond"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Größe", "cp1252"),
        ("Gerät;Länge", "cp1252"),
        ("Größe;Gerät;Länge;Tür;für", "cp1252"),
        ("3米", "gbk"),
        ("長度", "gbk"),
    ],
)
def test_western_accents_and_chinese_are_told_apart(text, encoding):
    assert decode(text.encode(encoding), "f") == text


@pytest.mark.parametrize("kind", ["plan", "hosts", "cabling"])
@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        ("Größe", "cp1252"),
        ("Câble à côté", "cp1252"),
        ("长度", "gbk"),
        ("机房一", "gbk"),
        *((words, each) for words in ("plain", "机房") for each in ("utf-16", "utf-16-le", "utf-16-be")),
    ],
)
def test_a_few_words_decide_for_the_file(kind, words, encoding):
    text = f"# {words}\n{example_text(kind)}"
    assert decode(text.replace("\n", "\r\n").encode(encoding), "f") == text


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text(st.characters(exclude_categories=["C"])), st.sampled_from(["utf-8", "utf-8-sig"]))
@example("✓ ok", "utf-8")
@example("3 m ±5°", "utf-8")
@example("# coding: cp1252 é", "utf-8")
@example("  ---- More ----\x1b[42D\x08\x08\x00 description 机房\n" * 99, "utf-8")
def test_utf_8_is_never_taken_for_another_encoding(text, encoding):
    assert decode(text.encode(encoding), "f") == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize(
    "line",
    [
        "✓ ok",
        "3 m ±5°",
        "Größe",
        "# coding: cp1252 é",
        "  ---- More ----\x1b[42D\x08\x08\x00 description 机房\n" * 99,
    ],
    ids=lambda line: ascii(line[:12]),
)
def test_unicode_is_not_taken_for_a_code_page(line, encoding):
    text = f"{line}\n{example_text('hosts')}"
    assert decode(text.encode(encoding), "f") == text


@pytest.mark.parametrize(("heading", "encoding"), [("长度", "gbk"), ("主机名", "gbk"), ("Größe", "cp1252")])
def test_one_heading_decides_for_a_long_file(heading, encoding):
    text = f"{heading},{example_text('cabling') * 100}"
    assert decode(text.encode(encoding), "f") == text
