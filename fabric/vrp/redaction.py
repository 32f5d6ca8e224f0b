"""Takes passwords, keys and community strings out of a switch's text."""

import re
from collections.abc import Iterator
from itertools import accumulate

REDACTED = "******"

_ALGORITHM = r"(?:hmac-|met-|aes-?)?(?:md5|sha[0-9a-z_-]*|sm[34][0-9a-z-]*|3?des[0-9]*|aes[0-9a-z-]*|cmac)"
_KEYWORD = (
    r"(?:[a-z0-9]+-){0,3}(?:password|passphrase|passwd|pwd|secret|cipher|key|token|psk)"
    r"|key-string|simple|plain|securityname|ckn|cak|auth-code|md5-password|string-key|hex-key"
    r"|(?:authentication|encryption)-hex"
    rf"|snmp-agent[ \t]+community|(?:[a-z]+-)?(?:authentication|privacy)(?:-mode)?[ \t]+{_ALGORITHM}"
)
_QUALIFIER = r"irreversible-cipher|cipher|simple|plain|read|write"
# A secret may hold spaces and may be followed by another, so the rest of its line goes. A log quotes it.
_AFTER_KEYWORD = re.compile(
    rf"((?<![^\s\"])(?:{_KEYWORD})(?:[ \t]+(?:{_QUALIFIER})(?!\S))*+(?:[ \t]*[:=][ \t]*|[ \t]+))\S.*",
    re.IGNORECASE,
)
_CIPHERTEXT = re.compile(r"(?:%[\^@$#+]%[#@$]|@%@%|\$[0-9][a-z]?\$).*")
_URL_PASSWORD = re.compile(r"(://[^\s:/@]+:)\S+(?=@)")
_KEY_BLOCK = re.compile(
    r"((?:public-key-code begin|-----BEGIN [A-Z0-9 ]{1,40}-----)[ \t\r]*\n)"
    r"(?:(?![ \t]*(?:public-key-code end|-----END |#|return\b)).*\n?)+"
)
# Lines that only name things, some of which fabricc must read back: a profile may be called `simple`.
_HARMLESS = re.compile(
    r"[ \t]*(?:sysname|interface|diffserv|drop-profile|port-group|trust|qos|dcb|ssh (?:server|client) cipher"
    r"|[0-9]+GE[0-9/:]+) "
)
_HINTS = (
    *("pass", "secret", "cipher", "key", "token", "psk", "simple", "plain", "securityname", "ckn", "cak"),
    *("auth", "pwd", "-hex", "community", "privacy", "%", "$", "://"),
)


def redact(text: str) -> str:
    """The same lines, with every secret replaced. When in doubt, it hides too much."""
    if "public-key-code" in text or "-----BEGIN" in text:
        text = _KEY_BLOCK.sub(rf"\1  {REDACTED}\n", text)
    lowered = text.lower()
    suspects = {number for hint in _HINTS if hint in lowered for number in _lines_with(hint, lowered)}
    if not suspects:
        return text
    lines = text.split("\n")
    for number in suspects:
        lines[number] = _redact_line(lines[number])
    return "\n".join(lines)


def _lines_with(hint: str, text: str) -> Iterator[int]:
    return accumulate(between.count("\n") for between in text.split(hint)[:-1])


def _redact_line(line: str) -> str:
    if _HARMLESS.match(line):
        return line
    line = _AFTER_KEYWORD.sub(rf"\1{REDACTED}", line)
    return _URL_PASSWORD.sub(rf"\1{REDACTED}", _CIPHERTEXT.sub(REDACTED, line))
