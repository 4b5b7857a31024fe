"""Makes and changes teams, and shows what they claim. The `Team` model is in `access`, beside the roles."""
