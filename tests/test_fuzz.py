import pytest

from tests.support.fuzz import READERS, fuzzer


@pytest.mark.parametrize("reader", READERS)
def test_damaged_input_gives_a_diagnostic(reader, tmp_path):
    play_round = fuzzer(reader, tmp_path)
    for number in range(20):
        play_round(number)
