"""The driver's errors. Their messages are written for tenants, and hold no secret."""


class DriverError(Exception):
    """An operation could not be done."""


class Refused(DriverError):
    """A request that was turned down before anything was changed."""


class Forbidden(DriverError):
    """A service answered 403: it runs, and its policy keeps the caller out."""
