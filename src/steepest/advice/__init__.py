"""What to believe and what to try next. Returns plain data, and draws nothing."""
