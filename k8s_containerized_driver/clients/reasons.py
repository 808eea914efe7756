"""What Heat and the other services say, made fit for status_reason."""

from __future__ import annotations

import re

MAX_LENGTH = 1500
# Nova and Heat quote what they refuse, and user data holds keys.
SECRETS = re.compile(
    r"-----BEGIN.*?(-----END[^-]*-----|$)"
    r"|[A-Za-z0-9+/_=-]{120,}"
    r"|gAAAA[\w=-]+"
    r"|(?<=://)[^/\s@]+(?=@)"
    r"|(?<=password[\"']: [\"'])[^\"']*",
    re.DOTALL,
)


def tidy(text: str) -> str:
    """One line, of bounded length, with nothing in it that could be a secret."""
    line = " ".join(SECRETS.sub("[hidden]", text).split())
    return line if len(line) <= MAX_LENGTH else line[: MAX_LENGTH - 3] + "..."
