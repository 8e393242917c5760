"""What every training of a torch model shares. Nothing here is public."""
