"""Reads the packaged templates and fragments."""

from __future__ import annotations

import functools
import json
from pathlib import Path

import jinja2

# templates/ and fragments/ are inside an installed package, and beside it in a checkout.
_PACKAGE = Path(__file__).resolve().parent.parent
_ROOT = _PACKAGE if (_PACKAGE / "fragments").is_dir() else _PACKAGE.parent


def text(name: str) -> str:
    return (_ROOT / "templates" / name).read_text(encoding="utf-8")


def fragment(name: str) -> str:
    return (_ROOT / "fragments" / name).read_text(encoding="utf-8")


def fragments_in(directory: str) -> list[str]:
    return sorted(
        f"{directory}/{path.name}" for path in (_ROOT / "fragments" / directory).iterdir()
    )


def render(name: str, /, **values: object) -> str:
    """Render a YAML template. Each {{ value }} becomes JSON, so text cannot add structure."""
    return _environment().get_template(name).render(values)


def to_json(value: object) -> str:
    return json.dumps(value, indent=1, default=str) + "\n"


@functools.cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FunctionLoader(text),
        undefined=jinja2.StrictUndefined,
        # Heat's YAML parser would read an escaped surrogate pair as two broken characters.
        finalize=lambda value: json.dumps(value, default=str, ensure_ascii=False),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
