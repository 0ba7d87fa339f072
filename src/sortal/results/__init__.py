"""What predictions amount to: scores, and rows for people to read."""
