"""A trained model as a whole: making it, using it, and storing it."""
