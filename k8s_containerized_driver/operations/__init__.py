"""One file for each verb. Each makes a plan, which rollout.py carries out."""
