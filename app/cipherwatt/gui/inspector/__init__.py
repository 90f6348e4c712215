"""The panel beside the plot that looks inside a transaction."""
