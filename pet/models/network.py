"""A stock transformers model with its lower layers frozen, run the tuned way where possible."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pet.arrays import Floats
from pet.errors import PetError
from pet.models.architectures import architecture_of
from pet.models.batch import Batch, by_length
from pet.models.dense import linear
from pet.models.device import Runtime, is_out_of_memory, put
from pet.models.packed import PackedEncoder, frozen_layers
from pet.text.tokens import Tokens

Weights = dict[str, nn.Parameter]
Advance = Callable[[int], None]
Result = TypeVar("Result")
_NO_MEMORY = (
    "The GPU runs out of memory even with one text at a time. Lower max_length, train fewer "
    "layers, choose a smaller model, or stop other programs that use the GPU."
)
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
    """Around work that smaller batches would not help."""
    try:
        yield
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise PetError(_NO_MEMORY) from None
        raise


def unobserved(tokens: int) -> None:
    pass


def snapshot(weights: Weights) -> dict[str, Tensor]:
    return {name: weight.detach().to("cpu", copy=True) for name, weight in weights.items()}


@torch.no_grad()
def restore(weights: Weights, stored: dict[str, Tensor]) -> None:
    """A weight that is not stored, as a member's own head in the pretrained model, starts at 0."""
    for name, weight in weights.items():
        weight.copy_(stored.get(name, torch.zeros(())))


class Network:
    def __init__(
        self, model: Any, layers: int | Literal["all"], runtime: Runtime, packed: bool = True
    ) -> None:
        """Train the top `layers` and the head; `all` trains the embeddings too."""
        # Freeing one large block raises glibc's mmap and trim thresholds (see mallopt(3)), so
        # that each layer reuses the last one's memory instead of faulting in fresh pages.
        torch.empty(31 << 20, dtype=torch.uint8)
        self._halvings = 0
        with enough_memory():
            self.model, self.runtime = model.to(runtime.device).eval(), runtime
        self._frozen = [] if layers == "all" else self._modules_under(layers)
        for module in self._frozen:
            module.requires_grad_(False)
        self.weights: Weights = {
            name: weight for name, weight in model.named_parameters() if weight.requires_grad
        }
        self.packed: PackedEncoder | None = None
        if packed and architecture_of(model.config):
            depth = frozen_layers(model.config, layers)
            self.packed = PackedEncoder(model.base_model, depth, runtime)

    def _modules_under(self, layers: int) -> list[nn.Module]:
        base, depth = self.model.base_model, self.model.config.num_hidden_layers
        modules = [
            getattr(base, "embeddings", None),
            self.model.get_input_embeddings(),
            self.model.get_output_embeddings(),
            # All of MPNet's layers share this bias, so training it would change the frozen ones.
            getattr(getattr(base, "encoder", None), "relative_attention_bias", None),
        ]
        # A model that shares one layer throughout (ALBERT) has no such stack.
        stacks = (m for m in base.modules() if isinstance(m, nn.ModuleList) and len(m) == depth)
        modules += list(next(stacks, []))[: max(0, depth - layers)]
        return [module for module in modules if module is not None]

    def set_dropout(self, on: bool) -> None:
        """Frozen layers never drop out, so that their output can be kept."""
        self.model.train(on)
        for module in self._frozen:
            module.eval()

    def groups(self, lengths: Sequence[int]) -> Iterator[list[int]]:
        """The indices of inputs of these lengths that go into each forward pass."""
        return by_length(lengths, self.runtime.token_budget >> self._halvings)

    def retry_on_out_of_memory(self, work: Callable[[], Result]) -> Result:
        """Do `work`; each time the GPU's memory runs out, again with `groups` of half the size."""
        while self.runtime.token_budget >> self._halvings:
            try:
                return work()
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
            self._halvings += 1
        raise PetError(_NO_MEMORY)

    @torch.no_grad()
    def each_of(
        self, lengths: Sequence[int], rows: Callable[[list[int]], Tensor], advance: Advance
    ) -> Floats:
        """A row for each input, in their order, from the `rows` of each group of them."""

        def work() -> Floats:
            order, parts = [], []
            for group in self.groups(lengths):
                order += group
                parts.append(rows(group))
                advance(sum(lengths[index] for index in group))
            found: Floats = torch.cat(parts).cpu().numpy()  # The only wait for the device.
            if not np.isfinite(found).all():
                raise PetError(
                    "A network's outputs are not numbers. If it was just trained, lower its "
                    "learning_rate; else set precision to fp32, or copy its files again."
                )
            return found[np.argsort(order)]

        return self.retry_on_out_of_memory(work)

    @torch.no_grad()
    def run_frozen(self, inputs: Sequence[Tokens], advance: Advance = unobserved) -> Floats:
        """The frozen layers' output for all inputs, end to end: [tokens, hidden] in fp16."""
        lengths, device = [len(tokens) for tokens in inputs], self.runtime.device
        slots = np.split(np.arange(sum(lengths)), np.cumsum(lengths)[:-1])

        def work() -> Floats:
            assert self.packed
            shape = sum(lengths), self.model.config.hidden_size
            output = torch.empty(shape, dtype=torch.float16, device=device)
            for group in self.groups(lengths):
                with self.runtime.autocast():
                    hidden = self.packed.lower(Batch([inputs[index] for index in group], device))
                places = put(np.concatenate([slots[index] for index in group]), device)
                output.index_copy_(0, places, hidden.half())
                advance(len(places))
            return output.cpu().numpy()

        return self.retry_on_out_of_memory(work)

    def hidden(self, batch: Batch) -> Tensor:
        """The tuned path's output at the read positions: [reads, hidden] in fp32."""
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
        logits: Tensor = self.model(**self._arguments(batch)).logits
        return logits.float()


class MaskedLm(Network):
    def word_logits(self, batch: Batch, words: Tensor | None = None) -> Tensor:
        """Logits at the read positions, in fp32: [reads, words], by default all the words."""
        if self.packed:
            return self.predict_words(self.hidden(batch), words)
        with self.runtime.autocast():
            logits = self._stock_at_reads(batch)
        return logits if words is None else logits[:, words]

    def predict_words(self, hidden: Tensor, words: Tensor | None = None) -> Tensor:
        decoder = self.model.get_output_embeddings()
        if self.model.config.model_type == "bert":
            hidden = self.model.cls.predictions.transform(hidden)
        else:
            head = self.model.lm_head
            hidden = head.layer_norm(functional.gelu(head.dense(hidden)))
        if words is None:
            return linear(hidden, decoder.weight, decoder.bias)
        return functional.linear(hidden, decoder.weight[words], decoder.bias[words])

    def _stock_at_reads(self, batch: Batch) -> Tensor:
        """The stock forward pass, with the read positions picked out before the head."""

        def pick(module: nn.Module, arguments: object, output: Any) -> None:
            output.last_hidden_state = batch.tokens.pack(output.last_hidden_state)[batch.read][None]

        with self.model.base_model.register_forward_hook(pick):
            return self._stock(batch)[0]


class SequenceClassifier(Network):
    def head(self) -> tuple[Any, Any]:
        """On the tuned path, the linear maps before and after the head's tanh."""
        if self.model.config.model_type == "bert":
            return self.model.bert.pooler.dense, self.model.classifier
        return self.model.classifier.dense, self.model.classifier.out_proj

    @torch.no_grad()
    def rescale(self, factor: float, shift: float) -> None:
        """Change the logits to `factor * logits + shift`."""
        *_, last = (each for each in self.model.modules() if isinstance(each, nn.Linear))
        last.weight *= factor
        if last.bias is not None:
            last.bias.mul_(factor).add_(shift)

    def label_logits(self, batch: Batch) -> Tensor:
        """[sequences, labels] in fp32."""
        if not self.packed:
            with self.runtime.autocast():
                return self._stock(batch)
        features = self.hidden(batch)[:, None]
        if self.model.config.model_type == "bert":
            features = self.model.dropout(self.model.bert.pooler(features))
        logits: Tensor = self.model.classifier(features)
        return logits
