"""Where and in what precision networks run, and how much memory they took."""

import resource
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from pet.values.errors import PetError
from pet.values.observer import Metrics
from pet.values.params import Precision

# Not cuDNN's, which plans anew for each shape of batch, and takes longer at that than the batch.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    precision: Precision
    """Never `auto`. Under `int8`, only frozen layers are quantized, and the rest is fp32."""

    @classmethod
    def choose(cls, precision: Precision = "auto") -> "Runtime":
        """CUDA, else MPS, else the CPU, in the fastest precision that it has."""
        int8 = False
        if torch.cuda.is_available():
            device, bf16 = "cuda", torch.cuda.is_bf16_supported(including_emulation=False)
        elif torch.backends.mps.is_available():
            device, bf16 = "mps", False
        else:
            has = torch.cpu.get_capabilities()
            device, bf16 = "cpu", bool(has.get("avx512_bf16") or has.get("amx_bf16"))
            int8 = bool(has.get("avx2")) and torch.backends.mkldnn.is_available()
        if precision == "auto":
            precision = "bf16" if bf16 else "int8" if int8 else "fp32"
        if precision == "int8" and not int8:
            raise PetError("precision: int8 needs an x86 processor and no GPU. Set it to auto.")
        # Freeing one large block raises glibc's mmap and trim thresholds (see mallopt(3)), so
        # that each layer reuses the last one's memory instead of faulting in fresh pages.
        torch.empty(31 << 20, dtype=torch.uint8)
        return cls(torch.device(device), precision)

    def __str__(self) -> str:
        return f"{self.device.type}, {self.precision}"

    @property
    def token_budget(self) -> int:
        """Tokens in one forward pass: enough to fill a GPU, few enough for a CPU's cache."""
        if self.device.type == "cpu":
            return 1024
        return 4096 if torch.is_grad_enabled() else 8192

    @contextmanager
    def autocast(self) -> Iterator[None]:
        with (
            torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bf16"),
            sdpa_kernel(_ATTENTION) if self.device.type == "cuda" else nullcontext(),
        ):
            yield

    def reset_memory(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.reset_peak_memory_stats()

    def memory(self) -> Metrics:
        """The process's peak RAM, and the GPU's memory since `reset_memory`, in MiB."""
        unit = 1 if sys.platform == "darwin" else 1024
        used = {"peak_ram_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit}
        if self.device.type == "cuda":
            used["gpu_allocated_mib"] = torch.cuda.max_memory_allocated()
            used["gpu_reserved_mib"] = torch.cuda.max_memory_reserved()
        elif self.device.type == "mps":
            used["gpu_allocated_mib"] = torch.mps.current_allocated_memory()
            used["gpu_reserved_mib"] = torch.mps.driver_allocated_memory()
        return {name: size / 2**20 for name, size in used.items()}
