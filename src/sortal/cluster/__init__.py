"""Prediction and training on a Ray cluster, through the same code as on one machine."""
