from pages.components.frame import page

with page("Encoderscope"):
    pass
