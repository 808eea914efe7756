"""What the lab builds once and keeps in its cache."""
