from pages.components.frame import page

with page("Distil"):
    pass
