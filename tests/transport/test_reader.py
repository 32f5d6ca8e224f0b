import pytest

from fabric.transport.reader import Reader
from fabric.transport.replies import Prompt, Reply, parse_prompt, question_in

LOG = (
    "Jan 23 2020 06:09:58+00:00 Leaf1 %%01RM/4/ROUTERID_CHANGE(l)[1]:The router ID is 0.0.0.0. (InstanceID=0)"
)
ERASE = "\x1b[16D" + " " * 16 + "\x1b[16D"
GROUP = "[*Leaf1-port-group-all]"
REFUSED = "Error: Wrong parameter found at '^' position."


class Script:
    """A channel that delivers these pieces, and then stays silent."""

    def __init__(self, *pieces):
        self.pieces, self.sent = [piece for piece in pieces if piece], b""

    def recv(self, _):
        if not self.pieces:
            raise TimeoutError
        return self.pieces.pop(0)

    def sendall(self, data):
        self.sent += data

    def settimeout(self, _):
        pass


# The prompt before, the line, the wire, and then the output and prompt that must be read from it.
EXCHANGES = {
    "silent": ("[~Leaf1]", "qos pq 6", "qos pq 6\r\n[*Leaf1]", "", "[*Leaf1]"),
    "lookalikes": (
        "<Leaf1>",
        "display this",
        "display this\r\n[V200R009C00]\r\n<to Uplink>\r\n description 机房 sure? [Y/N]\r\n\r\n<Leaf1>",
        "[V200R009C00]\n<to Uplink>\n description 机房 sure? [Y/N]",
        "<Leaf1>",
    ),
    "wrapped echo": ("<Leaf1>", "display dcb", "displ \x1b[1Day dcb\r\nrow\r\n<Leaf1>", "row", "<Leaf1>"),
    "log, echo again": (
        "[~Leaf1]",
        "qos pq 6",
        f"qos\r\n{LOG}\r\n[~Leaf1]qos pq 6\r\n[*Leaf1]",
        "",
        "[*Leaf1]",
    ),
    "log, echo goes on": ("[~Leaf1]", "qos pq 6", f"qos p{LOG}\r\nq 6\r\n[*Leaf1]", "", "[*Leaf1]"),
    "log after a whole echo": (
        "[~Leaf1]",
        "qos pq 9",
        f"qos pq 9\r\n{LOG}\r\n[~Leaf1]qos pq 9\r\n{REFUSED}\r\n[~Leaf1]",
        f"[~Leaf1]qos pq 9\n{REFUSED}",
        "[~Leaf1]",
    ),
    "log in output": ("<Leaf1>", "display x", f"display x\r\na\r\n{LOG}\r\nb\r\n<Leaf1>", "a\nb", "<Leaf1>"),
    "stale prompt": (
        "<Leaf1>",
        "display x",
        f"\r\n{LOG}\r\n<Leaf1>display x\r\na\r\n<Leaf1>",
        "a",
        "<Leaf1>",
    ),
    "members": (
        GROUP,
        "trust dscp",
        f"trust dscp\r\n[*Leaf1-100GE1/0/1]trust dscp\r\n{REFUSED}\r\n{GROUP}",
        f"[*Leaf1-100GE1/0/1]trust dscp\n{REFUSED}",
        GROUP,
    ),
    "renamed by another": ("<Leaf1>", "display x", "display x\r\na\r\n<SSH Server>", "a", "<SSH Server>"),
}


@pytest.mark.parametrize("case", EXCHANGES)
def test_a_reply_reads_the_same_wherever_it_is_cut(case):
    before, line, wire, output, prompt = EXCHANGES[case]
    data = wire.encode()
    cuts = [[data[:at], data[at:]] for at in range(len(data))] + [[bytes([byte]) for byte in data]]
    for pieces in cuts:
        channel = Script(*pieces)
        reader = Reader(channel, {"Leaf1"})
        reader.prompt = parse_prompt(before, {"Leaf1"})
        ending = reader.read(line, 1, lambda _: False)
        assert (ending.output.strip(), ending.prompt.text) == (output, prompt), pieces
        assert (channel.pieces, channel.sent) == ([], b"")


def test_a_prompt_is_found_before_a_log_line_that_follows_it():
    reader = Reader(Script(f"display x\r\na\r\n<Leaf1>\r\n{LOG}\r\n".encode()), {"Leaf1"})
    assert reader.read("display x", 1, lambda _: False).output == "a\n"


def test_each_page_gets_one_space():
    pages = ["display x\r\na\r\n  ---- More ----", f"{ERASE}b\r\n  ---- More ----", f"{ERASE}c\r\n<Leaf1>"]
    channel = Script(*(bytes([byte]) for byte in "".join(pages).encode()))
    assert Reader(channel, {"Leaf1"}).read("display x", 1, lambda _: False).output == "a\nb\nc\n"
    assert channel.sent == b"  "


def test_a_prompt_without_the_echo_is_no_reply():
    with pytest.raises(TimeoutError):
        Reader(Script(b"\r\n[~Leaf1]"), {"Leaf1"}).read("commit", 1, lambda _: False)


@pytest.mark.parametrize(
    "question",
    [
        "Warning: The system will reboot. Continue? [Y/N]:",
        "Warning: all configuration will be written to the device.\nAre you sure to continue?[Y/N]",
        "Warning: Uncommitted configurations found, commit them before exiting? [Y(yes)/N(no)/C(cancel)]:",
        "Overwrite? [Yes/All/No/Cancel]",
        "Delete it? [y/n]",
        "Please input the file name(*.cfg, *.zip, *.dat):",
        "Info: This command is a high-risk command.\nEnter Password:",
    ],
)
def test_a_question_ends_a_read(question):
    ending = Reader(Script(f"go\r\n{question}".encode()), {"Leaf1"}).read("go", 1, lambda _: False)
    assert ending.prompt is None
    assert question_in(ending.output) == question.replace("\n", " ")


@pytest.mark.parametrize(
    ("text", "name", "view", "mark"),
    [
        ("<dc-1.leaf/7:a>", "dc-1.leaf/7:a", None, ""),
        ("[~dc-1.leaf/7:a]", "dc-1.leaf/7:a", "", "~"),
        ("[*dc-1.leaf/7:a-100GE1/1/1:1]", "dc-1.leaf/7:a", "100GE1/1/1:1", "*"),
        ("[~dc-1.leaf-dcb-pfc-default]", "dc-1.leaf/7:a", "dcb-pfc-default", "~"),
        ("[dc-1.leaf/7:a]", "dc-1.leaf/7:a", "", ""),
        ("[~new-name]", "new-name", "", "~"),
    ],
)
def test_a_prompt_is_not_split_at_a_dash(text, name, view, mark):
    assert parse_prompt(text, {"dc-1.leaf/7:a", "HUAWEI"}) == Prompt(text, name, view, mark)


@pytest.mark.parametrize("error", [REFUSED, "Error[1]: Unrecognized command", "Error:Too many parameters"])
def test_errors_are_whole_lines(error):
    output = f" description Error: none\n     ^\n{error}\n"
    assert Reply(output, Prompt("<a>", "a", None)).errors == [error]
