"""Finding strategies and running them within budgets."""
