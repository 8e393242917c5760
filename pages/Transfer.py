from pages.components.frame import page
from pages.components.run_panel import analysis_page
from pages.components.transfer.form import form
from pages.components.transfer.view import view

with page("Transfer"):
    analysis_page("transfer", form, view)
