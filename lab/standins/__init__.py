"""The lab's stand-ins: the APIs of --instant, nodes that boot nothing, and an OIDC issuer."""
