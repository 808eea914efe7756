"""Reading clusters as their operator: from Magnum's database, and as its service user."""
