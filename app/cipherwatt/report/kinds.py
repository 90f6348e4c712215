"""The kinds of chart and their titles. The window lists them before it has loaded matplotlib."""

COMPARISONS = {
    "bars": "Bars",
    "effects": "Effects",
    "heat-map": "Heat map",
    "boxes": "Box plots",
    "histograms": "Histograms",
    "phases": "Phases",
    "overlay": "Traces",
    "trade-offs": "Cost and security",
}
BY_ROWS = ("bars", "boxes", "histograms", "phases")
"""These have a row for each run."""
BATTERY = {"battery": "Life by period", "battery-parts": "Charge breakdown"}
STUDY = "study"
CHARTS = (*COMPARISONS, *BATTERY, STUDY)
