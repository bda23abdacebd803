"""Settings that the networks take. Unlike params.py, this needs neither pydantic nor YAML."""

from typing import Literal

Precision = Literal["auto", "fp32", "bf16", "fp16", "int8"]
Masking = Literal["token", "whole_word", "span"]
Sampling = Literal["auto", "random", "chosen"]
