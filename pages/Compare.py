"""The Compare page: the shared analysis page, with the chosen probe to download."""

from pages.components.probe_download import offer_best_probe
from pages.components.run_panel import analysis_page

analysis_page("compare", extras={"Decisions": offer_best_probe})
