"""Reading, checking, splitting and writing the user's data."""
