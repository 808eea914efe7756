"""The time, in the form that Magnum's and Heat's records are compared with."""

import datetime


def now() -> datetime.datetime:
    return datetime.datetime.now(datetime.timezone.utc)
