"""Small values with an associative `merge`."""
