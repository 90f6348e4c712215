"""The plots of a run and what is drawn over them."""
