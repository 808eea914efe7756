"""Heat's templates, rendered from a plan."""
