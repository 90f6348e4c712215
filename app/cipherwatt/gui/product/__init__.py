"""The page for a product: its plan, and whether it meets its targets."""
