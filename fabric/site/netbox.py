"""What is particular to NetBox's records, and to the plugin that fetches them."""

from functools import partial
from typing import Any

TIMEOUT_S = 30
NOT_INSTALLED = ("planned", "inventory")
OUT_OF_SERVICE = (*NOT_INSTALLED, "offline", "failed", "decommissioning")
_TRY_AGAIN = (408, 429)  # and every status from 500


def watch_session(session: Any, timeout_s: float) -> dict[str, list[Any]]:
    """The plugin waits for ever, hides the HTTP status, and keeps the last of two devices of one name.

    The result fills with the records of each name as their pages arrive.
    """
    records: dict[str, list[Any]] = {}

    def check(response: Any, **_: Any) -> None:
        if (status := response.status_code) >= 400:
            failure = ConnectionError if status >= 500 or status in _TRY_AGAIN else ValueError
            raise failure(f"Failed to get data: HTTP {status} {response.reason}")
        if status == 200 and "/platforms/" not in response.url:
            for record in response.json()["results"]:
                records.setdefault(record.get("name") or str(record.get("id")), []).append(record)

    session.request = partial(session.request, timeout=timeout_s)
    session.hooks["response"].append(check)
    return records


def plain(value: Any) -> Any:
    """A selection comes as `{value, label}`, alone or in a list."""
    if isinstance(value, list):
        return [plain(each) for each in value]
    return value["value"] if isinstance(value, dict) and {"value", "label"} <= value.keys() else value


def field(record: object, key: str) -> Any:
    """A role or a device type comes as a record."""
    return record.get(key) if isinstance(record, dict) else None
