from pages.components.density.form import form
from pages.components.density.view import view
from pages.components.frame import page
from pages.components.run_panel import analysis_page

with page("Density"):
    analysis_page("density", form, view)
