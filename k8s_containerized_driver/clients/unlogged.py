"""A session whose requests and answers stay out of the debug log, because they carry secrets."""

from __future__ import annotations

import warnings
from typing import Any

TIMEOUT_SECONDS = 180
# keystoneauth mistakes any wrapper of a session for one of the deprecated kind.
warnings.filterwarnings("ignore", "Using keystoneclient sessions has been deprecated")


class Unlogged:
    def __init__(self, session: Any, timeout: int = TIMEOUT_SECONDS) -> None:
        self._session, self._timeout = session, timeout

    def request(self, *arguments: Any, **options: Any) -> Any:
        options |= {"log": False, "timeout": self._timeout}
        return self._session.request(*arguments, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)
