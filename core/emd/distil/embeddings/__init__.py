"""Distil an encoder without labels: a pruned student learns to give its teacher's own sentence vectors."""
