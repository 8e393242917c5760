"""The panels of the Encoders page."""
