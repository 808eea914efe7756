"""What several operations share. Each module reads or checks the cloud."""
