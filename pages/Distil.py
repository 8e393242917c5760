from pages.components.distil.form import form
from pages.components.distil.view import view
from pages.components.frame import page
from pages.components.run_panel import analysis_page

with page("Distil"):
    analysis_page("distil", form, view)
