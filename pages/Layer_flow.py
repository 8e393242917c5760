from pages.components.frame import page

with page("Layer flow"):
    pass
