from pages.components.frame import page

with page("Density"):
    pass
