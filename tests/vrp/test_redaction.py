import pytest

from fabric.vrp.redaction import REDACTED, redact

SECRETS = [
    " local-user admin password irreversible-cipher $1c$S3CRET$",
    " local-user admin password cipher %^%#S3CRET%^%#",
    " local-user admin password S3CRET",
    " set authentication password cipher S3CRET",
    'super password level 3 simple "two S3CRET words"',
    "snmp-agent community read S3CRET",
    'Recorded command information. (Task=VTY0, Command="snmp-agent community read S3CRET".)',
    "snmp-agent community write cipher %@%@S3CRET%@%@ mib-view all",
    "snmp-agent target-host trap address udp-domain 192.0.2.9 params securityname S3CRET v2c",
    "snmp-agent usm-user v3 ops group authentication-mode sha S3CRET privacy-mode aes128 S3CRET",
    "snmp-agent usm-user v3 ops privacy-mode aes256 S3CRET",
    " peer 192.0.2.1 password simple S3CRET",
    " ospf authentication-mode md5 1 S3CRET",
    " ospf authentication-mode hmac-sha256 1 plain S3CRET",
    " isis authentication-mode simple S3CRET",
    " area-authentication-mode md5 S3CRET ip",
    " vrrp vrid 1 authentication-mode md5 S3CRET",
    " authentication-mode hmac-sha256 password S3CRET",
    "ntp authentication-keyid 42 authentication-mode hmac-sha256 S3CRET",
    " hwtacacs server shared-key S3CRET",
    " radius server shared-key-cipher S3CRET",
    " pre-shared-key S3CRET",
    "  key-string S3CRET",
    " md5-password plain 192.0.2.1 S3CRET",
    " mka cak-mode static ckn 1234 cak S3CRET",
    " gre key S3CRET",
    " sa authentication-hex inbound ah S3CRET",
    " sa encryption-hex inbound esp S3CRET",
    " authentication-mode met-sha1 key-id 1 S3CRET",
    " description BMC pwd: S3CRET",
    " anything %+%##!!S3CRET%+%#",
    " anything @%@%S3CRET@%@%",
    " url sftp://backup:S3CRET@192.0.2.5/configs",
    " description iDRAC password=S3CRET",
    "+ local-user admin PASSWORD CIPHER S3CRET",
    " public-key-code begin\n  30820109 S3CRET\n  S3CRET\n public-key-code end",
    "-----BEGIN RSA PRIVATE KEY-----\nS3CRET\n-----END RSA PRIVATE KEY-----",
]


@pytest.mark.parametrize("line", SECRETS)
def test_a_secret_is_hidden_and_its_neighbours_stay(line):
    hidden = redact(f"sysname Leaf1\n{line}\n#\nreturn\n")
    assert "S3CRET" not in hidden
    assert REDACTED in hidden
    assert hidden.startswith(f"sysname Leaf1\n{line[:4]}")
    assert hidden.endswith("\n#\nreturn\n")
    assert redact(hidden) == hidden


@pytest.mark.parametrize(
    "line",
    [
        "sysname key 7",
        "drop-profile simple",
        " qos queue 4 wred plain",
        " trust upstream secret",
        " authentication-mode aaa",
        "ssh server cipher aes256_ctr aes128_ctr",
        "100GE1/0/1   120  100GE1/0/3   key switch",
        "MEth0/0/0   up   up   0.01%   0%   0   0",
    ],
)
def test_a_line_without_a_secret_is_unchanged(line):
    assert redact(line) == line
