"""Turning texts into token ids: templates, label words and masking."""
