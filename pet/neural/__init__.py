"""Everything that runs on torch: networks, loss terms and the training loop."""
