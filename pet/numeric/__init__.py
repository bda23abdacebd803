"""The parts of PET that need only NumPy and a tokenizer."""
