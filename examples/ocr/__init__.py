"""The parts of photo_ocr.py: made-up photos, and the three stages that read them."""
