"""The model file: arrays and JSON. Knows no model."""
