"""The driver's errors. Their messages are written for tenants, and hold no secret."""


class DriverError(Exception):
    """An operation failed."""


class Refused(DriverError):
    """A request was refused before anything was changed."""


class Forbidden(DriverError):
    """A service's policy denied the request."""


class RolesNotAssigned(Refused):
    """Keystone cannot delegate the caller's roles, as when they come from a federated group."""

    def __init__(self, delegation: str, other_cause: str = "") -> None:
        super().__init__(
            f"Keystone refuses {delegation}, because it finds no assignment of your roles in this "
            "project. That happens if a role comes only from a federated group. Have the operator "
            "assign the roles to your user, or give the identity provider an authorization_ttl."
            + (f" {other_cause}" if other_cause else "")
        )
