"""A stock transformers model with its lower layers frozen, run the tuned way where possible."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pet.neural import packed
from pet.neural.batch import Batch, by_length
from pet.neural.device import Runtime
from pet.numeric.tokens import Tokens
from pet.values.logits import Floats

Weights = dict[str, nn.Parameter]


def snapshot(weights: Weights) -> dict[str, Tensor]:
    return {name: weight.detach().to("cpu", copy=True) for name, weight in weights.items()}


@torch.no_grad()
def restore(weights: Weights, stored: dict[str, Tensor]) -> None:
    """A weight that is not stored, as a member's own head in the pretrained model, starts at 0."""
    for name, weight in weights.items():
        weight.copy_(stored.get(name, torch.zeros(())))


class Network:
    def __init__(
        self, model: Any, layers: int | Literal["all"], runtime: Runtime, tuned: bool = True
    ) -> None:
        """Train the top `layers` and the head; `all` trains the embeddings too."""
        self.model, self.runtime = model.to(runtime.device).eval(), runtime
        self._frozen = [] if layers == "all" else self._modules_under(layers)
        for module in self._frozen:
            module.requires_grad_(False)
        self.weights: Weights = {
            name: weight for name, weight in model.named_parameters() if weight.requires_grad
        }
        self.tuned: packed.PackedEncoder | None = None
        if tuned and packed.supports(model.config):
            depth = 0 if layers == "all" else max(0, model.config.num_hidden_layers - layers)
            self.tuned = packed.PackedEncoder(model.base_model, depth, runtime)

    def _modules_under(self, layers: int) -> list[nn.Module]:
        base, depth = self.model.base_model, self.model.config.num_hidden_layers
        modules = [
            getattr(base, "embeddings", None),
            self.model.get_input_embeddings(),
            self.model.get_output_embeddings(),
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

    @torch.no_grad()
    def run_frozen(self, inputs: Sequence[Tokens], advance: Callable[[int], None]) -> Floats:
        """The frozen layers' output for all inputs, end to end: [tokens, hidden] in fp16."""
        assert self.tuned
        lengths = [len(tokens) for tokens in inputs]
        output = np.empty((sum(lengths), self.model.config.hidden_size), np.float16)
        slots = np.split(output, np.cumsum(lengths)[:-1])
        for group in by_length(lengths, self.runtime.token_budget):
            with self.runtime.autocast():
                hidden = self.tuned.lower(Batch([inputs[i] for i in group], self.runtime.device))
            parts = hidden.half().cpu().split([lengths[i] for i in group])
            for index, part in zip(group, parts, strict=True):
                slots[index][:] = part.numpy()
            advance(sum(lengths[i] for i in group))
        return output

    def hidden(self, batch: Batch) -> Tensor:
        """The tuned path's output at the read positions: [reads, hidden] in fp32."""
        assert self.tuned
        with self.runtime.autocast():
            return self.tuned(batch).float()

    @torch.no_grad()
    def mean_states(
        self, inputs: Sequence[Tokens], advance: Callable[[int], None] = lambda tokens: None
    ) -> Floats:
        """[inputs, hidden]: the last layer's mean output over each input's read positions."""
        means = np.empty((len(inputs), self.model.config.hidden_size), np.float32)
        for group in by_length([len(tokens) for tokens in inputs], self.runtime.token_budget):
            batch = Batch([inputs[index] for index in group], self.runtime.device)
            if self.tuned:
                states = self.hidden(batch)
            else:
                with self.runtime.autocast():
                    output = self.model.base_model(**self._arguments(batch)).last_hidden_state
                states = batch.tokens.pack(output.float())[batch.read]
            totals = batch.reads.pad(states).sum(1)
            means[group] = (totals / batch.reads.real.sum(1, keepdim=True)).cpu().numpy()
            advance(len(batch.ids))
        return means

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
        if self.tuned:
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
            return functional.linear(hidden, decoder.weight, decoder.bias)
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
        if not self.tuned:
            with self.runtime.autocast():
                return self._stock(batch)
        features = self.hidden(batch)[:, None]
        if self.model.config.model_type == "bert":
            features = self.model.dropout(self.model.bert.pooler(features))
        logits: Tensor = self.model.classifier(features)
        return logits
