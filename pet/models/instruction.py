"""An instruction-tuned model that reads a question about a text, and scores the possible answers.

It is PET with a question as the pattern, and the answer's first tokens as the blank. The model may
be a sequence-to-sequence model such as Flan-T5, or a causal one.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pet.arrays import Floats, Ints
from pet.errors import PetError
from pet.models.batch import Ragged
from pet.models.checkpoint import Checkpoint
from pet.models.device import Runtime, put
from pet.models.network import Advance, Network
from pet.models.packed.encoder import calibration_input
from pet.models.packed.t5 import PackedT5, has_packed_path
from pet.text.encoding import shorten
from pet.text.tokens import Tail, Tokens

Path = tuple[int, ...]
_TEXT = "\ue000"  # A private character, which marks the text's place in a chat template.
_CHARACTERS_PER_TOKEN = 16  # What lies beyond this many for each token kept is not tokenized.


class Prompt:
    """Puts texts into a question, and lists where the answers' tokens part ways."""

    def __init__(
        self, checkpoint: Checkpoint, instruction: str, answers: Sequence[str], max_length: int
    ) -> None:
        """`max_length` limits the text alone. The instruction is never shortened."""
        self._encoder = checkpoint.encoder(8)
        tokenizer, lead = checkpoint.tokenizer, ""
        if checkpoint.config.is_encoder_decoder:
            opening, closing = "", tokenizer.eos_token
        elif tokenizer.chat_template:
            turn = [{"role": "user", "content": _TEXT}]
            chat = tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
            opening, closing = chat.split(_TEXT)
        else:
            opening, closing, lead = tokenizer.bos_token or "", "\nAnswer:", " "
        self._before, end = tokenizer([opening, closing], add_special_tokens=False).input_ids
        self._after = self._ids([f"\n\n{instruction}"])[0] + end
        limit = getattr(checkpoint.config, "max_position_embeddings", None) or float("inf")
        paths = [(*ids, tokenizer.eos_token_id) for ids in self._ids([lead + x for x in answers])]
        room = limit - len(self._before) - len(self._after) - max(map(len, paths))
        if room < 8:
            raise PetError(
                f"The question and the labels leave {checkpoint.name!r} no room for the text. "
                "Shorten the descriptions, or choose another instruction.model."
            )
        self.max_length = int(min(max_length, room))
        self.forks: dict[Path, dict[int, list[int]]] = {(): {}}
        """For each prefix after which answers differ, each next token with the answers it starts.
        Elsewhere the next token is forced, so only these prefixes need a pass of the decoder."""
        for answer, path in enumerate(paths):
            for at in range(len(path)):
                if (
                    len({other[at] for other in paths if other[:at] == path[:at] and other[at:]})
                    > 1
                ):
                    self.forks.setdefault(path[:at], {}).setdefault(path[at], []).append(answer)
        self.answers = len(paths)

    def _ids(self, texts: list[str]) -> list[list[int]]:
        return [[token for token, _, _ in triples] for triples in self._encoder.tokenize(texts)]

    def encode(self, rows: Sequence[dict[str, str]]) -> tuple[list[Ints], list[bool]]:
        """Return each row's token ids, and whether it was shortened.

        Where a row has several fields, each is introduced by its name, and the longest are cut.
        """
        texts = [
            (f"{name}: {text}\n" if len(row) > 1 else text)[
                : self.max_length * _CHARACTERS_PER_TOKEN
            ]
            for row in rows
            for name, text in row.items()
        ]
        pieces, inputs, cut = iter(self._ids(texts)), [], []
        for row in rows:
            fields = [next(pieces) for _ in row]
            kept = shorten(list(map(len, fields)), self.max_length)
            text = [
                token for ids, length in zip(fields, kept, strict=True) for token in ids[:length]
            ]
            inputs.append(np.array([*self._before, *text, *self._after]))
            cut.append(kept != list(map(len, fields)))
        return inputs, cut


def _prefix_tree(start: int, prefixes: Sequence[Path]) -> Tokens:
    """Return a decoder's input that holds each prefix after `start`, and is read at their ends."""
    nodes = sorted({prefix[:at] for prefix in prefixes for at in range(len(prefix) + 1)})
    above = np.array([[node[: len(other)] == other for other in nodes] for node in nodes])
    ids = np.array([(start, *node)[-1] for node in nodes])
    tail = Tail(np.array(list(map(len, nodes))), above)
    return Tokens(ids, np.zeros_like(ids), np.array(list(map(nodes.index, prefixes))), tail=tail)


def _as_tokens(ids: Ints) -> Tokens:
    return Tokens(ids, np.zeros_like(ids), np.arange(1))


class InstructionModel(Network):
    """A frozen generative model. Flan-T5 takes the packed path, and any other its stock one."""

    def __init__(self, model: Any, runtime: Runtime) -> None:
        # The answers' logits are formed in fp32 from a copy, since bf16 would round them visibly.
        head = model.get_output_embeddings()
        self._vocabulary = head.weight.detach()
        self._bias = None if head.bias is None else head.bias.detach()
        if runtime.precision == "fp16":  # T5 overflows in it.
            runtime = replace(runtime, precision="fp32")
        packed = has_packed_path(model.config)
        if runtime.half and not packed:  # The stock path has no int8.
            model = model.to(runtime.half)
        super().__init__(model.requires_grad_(False), "all", runtime)
        self._t5 = PackedT5(self.model, runtime) if packed else None
        if self._t5 and runtime.precision == "int8":
            sample = calibration_input(model.config)
            start = model.config.decoder_start_token_id
            self._t5([sample], _prefix_tree(start, [(token,) for token in sample.ids[::8]]))

    @property
    def is_reentrant(self) -> bool:
        """Whether several threads may run it at once."""
        return self._t5 is not None

    def _states(self, **arguments: Any) -> Tensor:
        """Return the output layer's input, [sequences, tokens, hidden], and skip that layer."""
        seen: list[Tensor] = []

        def intercept(module: object, inputs: tuple[Tensor]) -> Tensor:
            seen.append(inputs[0])
            return inputs[0][:, :0]

        with self.model.get_output_embeddings().register_forward_pre_hook(intercept):
            self.model(**arguments, use_cache=False)
        return seen[0]

    def read(self, prompt: Prompt, inputs: Sequence[Ints], advance: Advance) -> Floats:
        """Return [inputs, 2 * hidden + answers].

        A row is the state from which the answer starts, the mean state over the input, and each
        answer's log-probability when decoding is constrained to the answers.
        """
        device = self.runtime.device

        def padded(group: list[int], prefix: Path = ()) -> tuple[Ragged, dict[str, Tensor]]:
            rows = [np.array([*inputs[index], *prefix]) for index in group]
            layout = Ragged(np.array([len(ids) for ids in rows]), device)
            ids = layout.pad(put(np.concatenate(rows), device))
            return layout, {"input_ids": ids, "attention_mask": layout.real.long()}

        def packed_rows(tree: Tokens, group: list[int]) -> Tensor:
            assert self._t5
            with self.runtime.autocast(frozen=True):
                mean, states = self._t5([_as_tokens(inputs[index]) for index in group], tree)
            return torch.cat([states[:, 0], mean, self._scores(prompt, states.unbind(1))], dim=1)

        def stock_rows(group: list[int]) -> Tensor:
            layout, batch = padded(group)
            if self.model.config.is_encoder_decoder:
                encoded = self.model.get_encoder()(**batch)
                tokens, start = encoded.last_hidden_state, self.model.config.decoder_start_token_id
                states = [
                    self._states(
                        encoder_outputs=encoded,
                        attention_mask=batch["attention_mask"],
                        decoder_input_ids=put(np.tile([start, *prefix], (len(group), 1)), device),
                    )[:, -1]
                    for prefix in prompt.forks
                ]
            else:
                passes = [self._states(**padded(group, prefix)[1]) for prefix in prompt.forks]
                tokens, each = passes[0], torch.arange(len(group), device=device)
                states = [
                    output[each, put(layout.lengths + len(prefix) - 1, device)]
                    for output, prefix in zip(passes, prompt.forks, strict=True)
                ]
            real = layout.real[..., None]
            mean = (tokens.float() * real).sum(1) / real.sum(1)
            return torch.cat([states[0].float(), mean, self._scores(prompt, states)], dim=1)

        rows: Callable[[list[int]], Tensor] = stock_rows
        if self._t5:
            start = self.model.config.decoder_start_token_id
            rows = partial(packed_rows, _prefix_tree(start, list(prompt.forks)))
        return self.each_of([len(ids) for ids in inputs], rows, advance)

    def _scores(self, prompt: Prompt, states: Sequence[Tensor]) -> Tensor:
        device = self.runtime.device
        scores = torch.zeros(len(states[0]), prompt.answers, device=device)
        for state, options in zip(states, prompt.forks.values(), strict=True):
            tokens = list(options)
            bias = None if self._bias is None else put(self._bias[tokens], device)
            logits = functional.linear(state.float(), put(self._vocabulary[tokens], device), bias)
            for column, answers in zip(logits.log_softmax(-1).T, options.values(), strict=True):
                scores[:, answers] += column[:, None]
        return scores
