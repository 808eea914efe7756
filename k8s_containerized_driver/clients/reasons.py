"""Cleans error messages from Heat and the other services for use in status_reason."""

from __future__ import annotations

import re

MAX_LENGTH = 1500
# Nova and Heat quote the input that they reject, and user data contains keys.
SECRETS = re.compile(
    r"-----BEGIN.*?(-----END[^-]*-----|$)"
    r"|[A-Za-z0-9+/_=-]{120,}"
    r"|gAAAA[\w=-]+"
    r"|(?<=://)[^/\s@]+(?=@)"
    r"|(?<=password[\"']: [\"'])[^\"']*",
    re.DOTALL,
)


def tidy(text: str) -> str:
    """Return the text as one line of limited length, with possible secrets hidden."""
    line = " ".join(SECRETS.sub("[hidden]", text).split())
    return line if len(line) <= MAX_LENGTH else line[: MAX_LENGTH - 3] + "..."
