"""What changed in a pool's definition, and whether Batchdeck changed it."""
