"""Everything that needs torch. Nothing here is imported to predict on a CPU."""
