"""Pretrained models and the fast ways of running them."""

import os

# The hub is asked for a model's files and nothing else: by default, transformers would also ask a
# service there to convert a model that has no safetensors.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
# With large tensors on huge pages, a network runs up to 15% faster, as it faults in fewer pages.
if os.path.exists("/sys/kernel/mm/transparent_hugepage"):
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
