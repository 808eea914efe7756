"""From a ClusterSpec to Heat templates and user data. No Magnum, and no network."""
