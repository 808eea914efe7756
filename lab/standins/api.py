"""What the stand-in APIs share: tokens, errors, and the projects' records."""

import threading
import time
import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import flask

from lab import accounts, layout

Document = dict[str, Any]

# Held for every request, so that each is a transaction.
LOCK = threading.RLock()
TOKEN_CACHE_SECONDS = 10


class ApiError(Exception):
    def __init__(self, status: int, message: str, kind: str = "HTTPBadRequest") -> None:
        super().__init__(message)
        self.status = status
        self.kind = kind


@dataclass(frozen=True)
class Caller:
    project_id: str
    roles: frozenset[str]

    def sees(self, record: Document) -> bool:
        return "admin" in self.roles or record["project_id"] in (self.project_id, None)


class Tokens:
    def __init__(self) -> None:
        self._session = accounts.session(accounts.ADMIN)
        self._known: dict[str, tuple[float, Caller]] = {}

    def caller(self, token: str) -> Caller:
        until, known = self._known.get(token, (0, None))
        if known and time.monotonic() < until:
            return known
        answer = self._session.get(
            f"{layout.KEYSTONE}/v3/auth/tokens?nocatalog",
            headers={"X-Subject-Token": token},
            raise_exc=False,
        )
        if not answer.ok or "project" not in (body := answer.json()["token"]):
            raise ApiError(401, "The request you have made requires authentication.")
        roles = frozenset(role["name"] for role in body["roles"])
        found = Caller(body["project"]["id"], roles)
        self._known[token] = (time.monotonic() + TOKEN_CACHE_SECONDS, found)
        return found


def caller() -> Caller:
    found: Caller = flask.g.caller
    return found


class Table:
    """The records of one kind, of which a caller sees those of its project."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.rows: dict[str, Document] = {}

    def add(self, **fields: Any) -> Document:
        record = {"id": str(uuid.uuid4()), **fields}
        if "project_id" not in record:
            record["project_id"] = caller().project_id
        record["tenant_id"] = record["project_id"]
        self.rows[record["id"]] = record
        return record

    def get(self, record_id: object, status: int = 404) -> Document:
        record = self.rows.get(str(record_id))
        if not record or not caller().sees(record):
            message = f"{self.kind} {record_id} could not be found."
            raise ApiError(status, message, f"{self.kind}NotFound")
        return record

    def visible(self) -> list[Document]:
        return [record for record in self.rows.values() if caller().sees(record)]

    def matching_query(self) -> list[Document]:
        """Returns the visible records that pass the filters in the request's query string."""
        rows = self.visible()
        for name, values in flask.request.args.lists():
            wanted = {value.lower() for value in values}
            rows = [row for row in rows if name not in row or str(row[name]).lower() in wanted]
        return rows

    def where(self, **wanted: object) -> list[Document]:
        """Looks in every project."""
        return [row for row in self.rows.values() if all(row[k] == v for k, v in wanted.items())]


def body(key: str, defaults: Mapping[str, Any], required: Collection[str] = ()) -> Document:
    return checked(flask.request.get_json().get(key), defaults, required)


def checked(given: object, defaults: Mapping[str, Any], required: Collection[str] = ()) -> Document:
    """Refuses what the stand-in would not honour, so that nothing passes by being ignored."""
    if not isinstance(given, dict):
        raise ApiError(400, "Malformed request body.")
    if unknown := sorted(set(given) - set(defaults) - set(required)):
        raise ApiError(400, f"The stand-in does not know the attribute(s) {', '.join(unknown)}.")
    if missing := [name for name in required if given.get(name) is None]:
        raise ApiError(400, f"Required attribute(s) {', '.join(missing)} not specified.")
    return {**defaults, **given}


def version(identifier: str, path: str, **more: str) -> Document:
    links = [{"rel": "self", "href": flask.request.host_url.rstrip("/") + path}]
    return {"id": identifier, "status": "CURRENT", "links": links, **more}
