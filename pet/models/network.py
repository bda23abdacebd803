"""A stock transformers model with its lower layers frozen, on the packed path where possible."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pet.arrays import Floats
from pet.errors import PetError
from pet.models.architectures import Architecture, adapter_of
from pet.models.batch import Batch, by_length
from pet.models.device import CPU, Runtime, is_out_of_memory, map_on_cores
from pet.models.packed.dense import linear, stacked
from pet.models.packed.encoder import PackedEncoder, frozen_layers
from pet.text.tokens import Tokens

Weights = dict[str, nn.Parameter]
Advance = Callable[[int], None]
"""A progress callback, which takes the number of tokens just finished."""
POOLINGS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cls": lambda x, rank: x[:, 0],
    "max": lambda x, rank: x.masked_fill(rank == 0, -torch.inf).amax(1),
    "mean": lambda x, rank: x.sum(1) / (rank > 0).sum(1),
    "mean_sqrt_len_tokens": lambda x, rank: x.sum(1) / (rank > 0).sum(1).sqrt(),
    "weightedmean": lambda x, rank: (x * rank).sum(1) / rank.sum(1),
    "lasttoken": lambda x, rank: (x * (rank == rank.amax(1, keepdim=True))).sum(1),
}
"""Each reduces outputs, [inputs, reads, hidden], given each read's position counted from 1,
[inputs, reads, 1]. Both are 0 at padding. The names are those of sentence-transformers."""


@contextmanager
def enough_memory() -> Iterator[None]:
    """Turn a device's out-of-memory error into a message, where smaller batches cannot help."""
    try:
        yield
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise PetError(
                "The GPU runs out of memory even with one text at a time. Lower max_length, train "
                "fewer layers, choose a smaller model, or stop other programs that use the GPU."
            ) from None
        raise


def unobserved(tokens: int) -> None:
    """Ignore progress. This is the default `Advance`."""


class Network:
    """A transformers model on its device, of which the top `layers` and the head train.

    With `layers="all"`, the embeddings train too. `weights` holds the parameters that train.
    `packed` is the packed forward pass, or None if the model takes the stock one, because it has no
    adapter or `packed=False` was given.
    """

    def __init__(
        self, model: Any, layers: int | Literal["all"], runtime: Runtime, packed: bool = True
    ) -> None:
        # Freeing one large block raises glibc's mmap and trim thresholds (see mallopt(3)), so
        # that each layer reuses the last one's memory instead of faulting in fresh pages.
        torch.empty(31 << 20, dtype=torch.uint8)
        self.runtime = runtime
        self._halvings = 0
        with enough_memory():
            self.model = model.to(runtime.device).eval()
        self._frozen = [] if layers == "all" else self._modules_under(layers)
        for module in self._frozen:
            module.requires_grad_(False)
        self.weights: Weights = {
            name: weight for name, weight in model.named_parameters() if weight.requires_grad
        }
        self.packed: PackedEncoder | None = None
        if packed and (architecture := adapter_of(model.config)):
            frozen = frozen_layers(model.config, layers)
            self.packed = PackedEncoder(model.base_model, architecture, frozen, runtime)

    def _modules_under(self, layers: int) -> list[nn.Module]:
        """Return the modules to freeze, so that only the top `layers` and the head train."""
        base = self.model.base_model
        depth = self.model.config.num_hidden_layers
        modules = [self.model.get_input_embeddings(), self.model.get_output_embeddings()]
        modules.append(getattr(base, "embeddings", None))
        if architecture := adapter_of(self.model.config):
            modules += architecture.shared_modules(base)
        # A model that shares one layer throughout (ALBERT) has no such stack.
        stacks = (m for m in base.modules() if isinstance(m, nn.ModuleList) and len(m) == depth)
        modules += list(next(stacks, []))[: max(0, depth - layers)]
        return [module for module in modules if module is not None]

    @property
    def architecture(self) -> Architecture:
        """The model's adapter. Only a network on the packed path has one."""
        assert self.packed
        return self.packed.architecture

    def set_dropout(self, on: bool) -> None:
        """Turn dropout on or off. Frozen layers never use it, so their output can be cached."""
        self.model.train(on)
        for module in self._frozen:
            module.eval()

    def groups(self, lengths: Sequence[int]) -> Iterator[list[int]]:
        """Split inputs of these lengths into micro-batches, and yield the indices of each."""
        return by_length(lengths, self.runtime.token_budget >> self._halvings)

    def retry_on_out_of_memory[Result](self, work: Callable[[], Result]) -> Result:
        """Call `work`, and call it again each time that the device runs out of memory.

        Each failure halves the size of the micro-batches that `groups` yields, for good.
        """
        while self.runtime.token_budget >> self._halvings > 1:
            try:
                return work()
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
            self._halvings += 1
        with enough_memory():
            return work()

    def _map_groups(
        self, lengths: Sequence[int], work: Callable[[list[int]], Tensor], advance: Advance
    ) -> tuple[list[int], Tensor]:
        """Call `work` on each micro-batch. Return the inputs' order, and the results end to end."""

        @torch.no_grad()
        def attempt() -> tuple[list[int], Tensor]:
            groups, parts = list(self.groups(lengths)), []
            mapping = map_on_cores if self.shares_cores else map
            for group, part in zip(groups, mapping(torch.no_grad()(work), groups), strict=True):
                parts.append(part)
                advance(sum(lengths[index] for index in group))
            return list(chain(*groups)), torch.cat(parts).cpu()  # The only wait for the device.

        return self.retry_on_out_of_memory(attempt)

    @property
    def is_reentrant(self) -> bool:
        """Whether several threads may run it at once. The stock path sets hooks on the model."""
        return self.packed is not None

    @property
    def shares_cores(self) -> bool:
        """Whether its micro-batches run side by side, each on some of a CPU's cores."""
        return self.is_reentrant and self.runtime.device == CPU

    def each_of(
        self, lengths: Sequence[int], rows: Callable[[list[int]], Tensor], advance: Advance
    ) -> Floats:
        """Compute a row for each input without gradients, and return [inputs, width] in order.

        `rows` takes the indices of one micro-batch, and returns [indices, width].
        """
        order, found = self._map_groups(lengths, rows, advance)
        if not found.isfinite().all():
            raise PetError(
                "A network's outputs are not numbers. If it was just trained, lower its "
                "learning_rate; else set precision to fp32, or copy its files again."
            )
        in_order: Floats = found.numpy()[np.argsort(order)]
        return in_order

    def run_frozen(self, inputs: Sequence[Tokens], advance: Advance = unobserved) -> Floats:
        """Return the frozen layers' output for all inputs, end to end: [tokens, hidden] in fp16."""

        def lower(group: list[int]) -> Tensor:
            assert self.packed
            batch = Batch([inputs[index] for index in group], self.runtime.device)
            return self.packed.lower(batch).half()

        order, found = self._map_groups([len(tokens) for tokens in inputs], lower, advance)
        parts = found.split([len(inputs[index]) for index in order])
        return torch.cat([parts[place] for place in np.argsort(order)]).numpy()

    def hidden(self, batch: Batch) -> Tensor:
        """Return the packed path's output at the read positions: [reads, hidden] in fp32."""
        assert self.packed
        with self.runtime.autocast():
            return self.packed(batch).float()

    def pooled_states(
        self,
        inputs: Sequence[Tokens],
        advance: Advance = unobserved,
        poolings: Sequence[str] = ("mean",),
    ) -> Floats:
        """Pool the last layer's outputs over each input's read positions.

        The result is [inputs, hidden * poolings], with the poolings side by side.
        """

        def pooled(group: list[int]) -> Tensor:
            batch = Batch([inputs[index] for index in group], self.runtime.device)
            if self.packed:
                states = self.hidden(batch)
            else:
                with self.runtime.autocast():
                    output = self.model.base_model(**self._arguments(batch)).last_hidden_state
                states = batch.tokens.pack(output.float())[batch.read]
            ranks = batch.reads.pad(batch.positions[batch.read, None] + 1)
            return torch.cat([POOLINGS[x](batch.reads.pad(states), ranks) for x in poolings], 1)

        if not inputs:
            return np.empty((0, self.model.config.hidden_size * len(poolings)), np.float32)
        return self.each_of([len(tokens) for tokens in inputs], pooled, advance)

    def _arguments(self, batch: Batch) -> dict[str, Tensor]:
        arguments = batch.padded(self.model.config.pad_token_id or 0)
        if getattr(self.model.config, "type_vocab_size", 0) < 2:
            del arguments["token_type_ids"]
        return arguments

    def _stock(self, batch: Batch) -> Tensor:
        with self.runtime.autocast():
            logits: Tensor = self.model(**self._arguments(batch)).logits
        return logits.float()


class MaskedLm(Network):
    """A network with a masked-language-model head."""

    def word_logits(self, batch: Batch, words: Tensor | None = None) -> Tensor:
        """Return the logits of the token ids `words` at the reads: [reads, words] in fp32.

        Without `words`, the columns are the whole vocabulary.
        """
        if self.packed:
            return self.predict_words(self.hidden(batch), words)

        def pick(module: nn.Module, arguments: object, output: Any) -> None:
            output.last_hidden_state = batch.tokens.pack(output.last_hidden_state)[batch.read][None]

        # The hook picks out the read positions, so that the stock head runs on those alone.
        with self.model.base_model.register_forward_hook(pick):
            logits = self._stock(batch)[0]
        return logits if words is None else logits[:, words]

    def predict_words(self, hidden: Tensor, words: Tensor | None = None) -> Tensor:
        """Apply the head to the packed path's output, from [reads, hidden] to [reads, words]."""
        decoder = self.model.get_output_embeddings()
        hidden = self.architecture.masked_lm_transform(self.model, hidden)
        weight, bias = stacked([decoder])
        if words is None:
            return linear(hidden, weight, bias)
        return functional.linear(hidden, weight[words], bias[words])


class SequenceClassifier(Network):
    """A network with a classification head on its first token."""

    @torch.no_grad()
    def rescale(self, factor: float, shift: float) -> None:
        """Change the logits to `factor * logits + shift`."""
        *_, last = (each for each in self.model.modules() if isinstance(each, nn.Linear))
        last.weight *= factor
        if last.bias is not None:
            last.bias.mul_(factor).add_(shift)

    def label_logits(self, batch: Batch) -> Tensor:
        """Return the logits, [inputs, labels] in fp32."""
        if not self.packed:
            return self._stock(batch)
        if self.architecture.classifies_the_mean(self.model.config):
            batch.read, batch.reads = torch.arange(len(batch.ids)).to(batch.read), batch.tokens
            hidden = POOLINGS["mean"](
                batch.reads.pad(self.hidden(batch)), batch.reads.real[..., None]
            )
        else:
            hidden = self.hidden(batch)
        logits: Tensor = self.architecture.classify(self.model, hidden[:, None])
        return logits
