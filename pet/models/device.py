"""Where and in what precision networks run, and how much memory they took."""

import os
import resource
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, get_args

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from pet.config.choices import Precision
from pet.errors import PetError, listing
from pet.runtime.observer import Metrics, Observer

# Not cuDNN's, which plans anew for each shape of batch, and takes longer at that than the batch.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
HALF = {"bf16": torch.bfloat16, "fp16": torch.float16}
CPU = torch.device("cpu")
_CPU_BF16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
_DEVICES = ("auto", "cpu", "cuda", "mps")


def put(values: NDArray[Any] | Tensor, device: torch.device) -> Tensor:
    """Copy values to the device. Doubles become floats, because MPS has no double precision."""
    tensor = torch.as_tensor(values)
    if tensor.dtype == torch.float64:
        tensor = tensor.float()
    if device.type == "cuda":  # Unless it starts from pinned memory, a copy waits for all kernels.
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


@contextmanager
def seeded(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Seed torch's generator for this device inside the block, and restore it afterwards."""
    generator = torch.default_generator if device.type == "cpu" else getattr(torch, device.type)
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        generator.manual_seed(seed)
        yield


def map_on_cores[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """Do as `map` does, with torch's threads shared out among the items.

    That is faster than all threads on each small operation in turn, and it does not collapse when
    another program takes a core. OpenMP keeps a count for each thread that calls it.
    """
    threads = torch.get_num_threads()
    if (streams := min(threads, len(items))) < 2:
        yield from map(work, items)
        return

    def take_share() -> None:
        torch.get_num_threads()  # A thread's first call would reset its count to the default.
        torch.set_num_threads(threads // streams)

    try:
        with ThreadPoolExecutor(streams, initializer=take_share) as pool:
            yield from pool.map(work, items)
    finally:
        torch.set_num_threads(threads)  # This is also the default for new threads.


def is_out_of_memory(error: RuntimeError) -> bool:
    """Tell whether a device ran out of memory. MPS reports that as a plain `RuntimeError`."""
    signs = ("MPS backend out of memory", "Invalid buffer size")
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)


def _working_device() -> tuple[str, str]:
    """Return the first device on which a small kernel runs, and why a GPU was passed over.

    That torch finds a card is not enough: its build may have no kernels for it.
    """
    wanted = os.environ.get("PET_DEVICE", "").strip().lower() or "auto"
    if wanted not in _DEVICES:
        raise PetError(f"PET_DEVICE is {wanted!r}. Set it to one of {listing(_DEVICES)}.")
    problem = ""
    for name, backend in (("cuda", torch.cuda), ("mps", torch.backends.mps)):
        if wanted not in ("auto", name):
            continue
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                if backend.is_available() and torch.ones(2, device=name).sum().item() == 2:
                    return name, ""
                problem = str(caught[0].message) if caught else problem  # As for an old driver.
            except Exception as error:  # Drivers and builds of torch fail in many ways.
                problem = str(error)
    problem = problem.strip().partition("\n")[0].rstrip(".")
    if wanted not in ("auto", "cpu"):
        cause = problem or "torch finds no such device"
        raise PetError(f"PET_DEVICE is {wanted}, which does not work here: {cause}. Unset it.")
    return "cpu", problem


class AsyncCopy:
    """A copy of a tensor from its device to the host, for which the host need not wait."""

    def __init__(self, tensor: Tensor) -> None:
        self._copy = tensor.to("cpu", non_blocking=tensor.is_cuda)
        self._event = torch.cuda.current_stream().record_event() if tensor.is_cuda else None

    def ready(self) -> bool:
        """Tell whether the copy has finished."""
        return self._event is None or bool(self._event.query())

    def values(self) -> list[float]:
        """Return the tensor's values, waiting for them if need be."""
        if self._event and not self.ready():
            self._event.synchronize()
        return self._copy.tolist()


@dataclass(frozen=True)
class Runtime:
    """The device on which networks run, and their precision."""

    device: torch.device
    precision: Precision
    """Never `auto`. Under `int8`, frozen layers are quantized. The rest is bf16 or else fp32."""
    gpu_problem: str = field(default="", compare=False)
    """Why this machine's GPU is not used, if it has one that does not work."""

    @staticmethod  # Ray sends this by name, whereas it would try to pickle a class method's code.
    def choose(precision: Precision = "auto") -> "Runtime":
        """Take CUDA, else MPS, else the CPU. `auto` is the fastest precision that it has."""
        if precision not in (known := get_args(Precision)):
            raise PetError(f"The precision {precision!r} is none of {listing(known)}.")
        device, problem = _working_device()
        has = torch.cpu.get_capabilities() if device == "cpu" else {}
        int8 = has.get("avx2") and torch.backends.mkldnn.is_available()
        fastest: Precision = "int8" if int8 else "fp32"
        if device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
            fastest = "bf16"
        elif device == "cuda" and torch.cuda.get_device_capability() >= (7, 0):
            fastest = "fp16"  # Older cards have no tensor cores.
        elif has.get("amx_bf16"):  # Its products are so quick that quantizing would not pay.
            fastest = "bf16"
        precision = fastest if precision == "auto" else precision
        if precision == "int8" and not int8:
            raise PetError("precision: int8 needs an x86 processor and no GPU. Set it to auto.")
        if precision == "fp16" and device != "cuda":
            raise PetError("precision: fp16 needs an NVIDIA GPU. Set it to auto.")
        return Runtime(torch.device(device), precision, problem)

    def report(self, observer: Observer) -> None:
        """Tell the user if a GPU was passed over."""
        if self.gpu_problem:
            observer.note(
                f"This runs on the CPU, because the GPU does not work ({self.gpu_problem}). To use "
                "the GPU, update its driver or install a build of torch that supports it."
            )

    def __str__(self) -> str:
        return f"{self.device.type}, {self.precision}"

    @property
    def half(self) -> torch.dtype | None:
        """The 16-bit type in which whatever is not quantized is computed, if there is one."""
        return HALF.get("bf16" if self.precision == "int8" and _CPU_BF16 else self.precision)

    @property
    def token_budget(self) -> int:
        """The most tokens in one forward pass: enough to fill a GPU, or to fit a CPU's cache."""
        if self.device.type == "cpu":
            return 1024
        if self.device.type == "cuda":  # Where memory runs out, `Network.groups` takes fewer.
            return 8192 if torch.is_grad_enabled() else 32768
        return 4096 if torch.is_grad_enabled() else 8192

    @contextmanager
    def autocast(self, frozen: bool = False) -> Iterator[None]:
        """Run the block in this runtime's precision, with the attention kernels that suit it.

        `frozen` says that it runs frozen layers, which under `int8` take and give fp32.
        """
        half = None if frozen and self.precision == "int8" else self.half
        with (
            torch.autocast(self.device.type, half, enabled=bool(half)),
            sdpa_kernel(_ATTENTION) if self.device.type == "cuda" else nullcontext(),
        ):
            yield

    def reset_memory(self) -> None:
        """Start measuring the GPU's peak memory anew."""
        if self.device.type == "cuda":
            torch.cuda.reset_peak_memory_stats()

    def memory(self) -> Metrics:
        """Return the process's peak RAM, and the GPU's memory since `reset_memory`, in MiB."""
        unit = 1 if sys.platform == "darwin" else 1024
        used = {"peak_ram_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit}
        if self.device.type == "cuda":
            used["gpu_allocated_mib"] = torch.cuda.max_memory_allocated()
            used["gpu_reserved_mib"] = torch.cuda.max_memory_reserved()
        elif self.device.type == "mps":
            used["gpu_allocated_mib"] = torch.mps.current_allocated_memory()
            used["gpu_reserved_mib"] = torch.mps.driver_allocated_memory()
        return {name: size / 2**20 for name, size in used.items()}
