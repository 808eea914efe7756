"""One file for each verb. Each makes a plan, which rollout.py or teardown.py carries out."""
