"""The real Nova, Placement, Neutron, Glance, Cinder, Octavia and Barbican, and their back ends."""
