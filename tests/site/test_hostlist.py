import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fabric.errors import InputError
from fabric.site.hostlist import expand, fold


def test_padding_is_kept():
    assert fold(["gpu10", "gpu9", "gpu01", "gpu02"]) == "gpu[9,01-02,10]"
    assert fold(["n9", "n10", "login"]) == "login,n[9-10]"
    assert expand("r[1-2]n[08-10]") == ["r1n08", "r1n09", "r1n10", "r2n08", "r2n09", "r2n10"]
    assert expand(" b, a[3, 1]\r\nc,") == ["b", "a3", "a1", "c"]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.sets(st.tuples(st.sampled_from(["a", "r1n"]), st.text("019", max_size=3)).map("".join)))
def test_folding_loses_nothing(names):
    assert sorted(expand(fold(names))) == sorted(names)


@pytest.mark.parametrize("text", ["a[1", "a]", "a[[1]]", "a[]", "a[3-1]", "a[x]", "a[1-9999]b[1-9999]"])
def test_bad_lists(text):
    with pytest.raises(InputError):
        expand(text)
