"""Point cross entropy between a space and its map (Roca et al. 2023)."""
