"""Batchdeck's own configuration as one TOML file: `batchdeck export` writes it, and `batchdeck apply` makes it so."""
