"""Monthly budgets, and the forecasts that are held against them."""
