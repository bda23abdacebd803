"""The ways of turning a network's outputs into label logits."""
