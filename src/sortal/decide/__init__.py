"""From raw scores to probabilities, labels and "not sure"."""
