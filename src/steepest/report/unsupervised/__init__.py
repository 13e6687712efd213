"""The terminal text and the page of each command that needs no target."""
