"""Pretrained encoders without torch: choosing, fetching, tokenising and running them."""
