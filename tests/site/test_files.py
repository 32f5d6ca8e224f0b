import pytest

from fabric.errors import InputError
from fabric.files import decode, read_text, write_text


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
    [("Gerät;Länge", "cp1252"), ("Größe;Gerät;Länge;Tür;für", "cp1252"), ("3米", "gbk"), ("長度", "gbk")],
)
def test_western_accents_and_chinese_are_told_apart(text, encoding):
    assert decode(text.encode(encoding), "f") == text
