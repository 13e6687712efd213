"""The sections below a page's first screen. Each leaves out whatever its report lacks."""
