"""Whole jobs on the user's files, one per command. The command line only shows them."""
