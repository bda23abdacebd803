"""The original PET recipe's arithmetic, on stock transformers.

fp32, every input padded to 256 tokens, logits over the whole vocabulary at every position,
every weight trained with dropout, and a step of 16 as four accumulated batches of four. With the
MLM loss, each of those is one labelled text and three unlabelled ones.
"""

from typing import Any

import torch
from torch import Tensor

LENGTH, MICRO_BATCH, SCORING_BATCH = 256, 4, 8
ALPHA = 0.9999


class Original:
    """A masked language model that scores the token ids `words`, one for each label."""

    def __init__(self, model: Any, tokenizer: Any, words: list[int], device: torch.device) -> None:
        self.model, self.tokenizer, self.words = model.to(device), tokenizer, words
        self.optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, weight_decay=0.01)

    def _batch(self, texts: list[str]) -> Any:
        return self.tokenizer(
            texts, padding="max_length", truncation=True, max_length=LENGTH, return_tensors="pt"
        ).to(self.model.device)

    def _mlm_loss(self, texts: list[str]) -> Tensor:
        batch = self._batch(texts)
        ids = batch.input_ids
        chosen = (torch.rand(ids.shape, device=ids.device) < 0.15) & batch.attention_mask.bool()
        masked = ids.masked_fill(chosen, self.tokenizer.mask_token_id)
        truth = ids.masked_fill(~chosen, -100)
        loss: Tensor = self.model(masked, batch.attention_mask, labels=truth).loss
        return loss

    def _logits(self, texts: list[str]) -> Tensor:
        batch = self._batch(texts)
        logits: Tensor = self.model(**batch).logits
        return logits[batch.input_ids == self.tokenizer.mask_token_id][:, self.words]

    @torch.no_grad()
    def score(self, texts: list[str]) -> Tensor:
        """Return the label logits, [texts, labels], for texts that hold one mask each."""
        self.model.eval()
        starts = range(0, len(texts), SCORING_BATCH)
        return torch.cat([self._logits(texts[at : at + SCORING_BATCH]) for at in starts]).cpu()

    def step(self, texts: list[str], labels: list[int], mlm: bool) -> float:
        """Take one optimizer step on these texts, and return its loss."""
        self.model.train()
        total = 0.0
        for at in range(0, len(texts), MICRO_BATCH):
            end = at + (1 if mlm else MICRO_BATCH)
            truth = torch.tensor(labels[at:end], device=self.model.device)
            loss = torch.nn.functional.cross_entropy(self._logits(texts[at:end]), truth)
            if mlm:
                loss = ALPHA * loss + (1 - ALPHA) * self._mlm_loss(texts[end : at + MICRO_BATCH])
            loss = loss * MICRO_BATCH / len(texts)
            loss.backward()
            total += loss.item()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return total
