"""What every training of a torch model shares: batches, the loop and its checkpoints. Nothing here is public."""
