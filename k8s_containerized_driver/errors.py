"""The driver's errors. Their messages are written for tenants, and hold no secret."""


class DriverError(Exception):
    """An operation could not be done."""


class Refused(DriverError):
    """A request that was turned down before anything was changed."""


class Forbidden(DriverError):
    """A service's policy does not allow the caller to do what it asked."""


class RolesNotAssigned(Refused):
    """Keystone delegates only roles that it has stored, and a federated login's may not be."""

    def __init__(self, delegation: str, other_cause: str = "") -> None:
        super().__init__(
            f"Keystone refuses {delegation}, because it finds no assignment of your roles in this "
            "project. That happens if a role comes only from a federated group. Have the operator "
            "assign the roles to your user, or give the identity provider an authorization_ttl."
            + (f" {other_cause}" if other_cause else "")
        )
