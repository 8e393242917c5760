from pages.components.frame import page

with page("Encoders"):
    pass
