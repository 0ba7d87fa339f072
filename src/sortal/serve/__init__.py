"""The HTTP server: guards, then routes, then batches for one predictor."""
