"""Settings that the networks take. These need neither pydantic nor YAML, as params.py does."""

from typing import Literal

Precision = Literal["auto", "fp32", "bf16", "fp16", "int8"]
Masking = Literal["token", "whole_word", "span"]
