"""What we are compared with. These need the optional extra `benchmarks`."""

import tempfile
from functools import cache
from typing import Any

import numpy as np

from pet.arrays import Floats

from .cases import Draw, text_of
from .scoring import Answers, Predictor

MAX_LENGTH = 128


@cache
def _probe_encoder() -> Any:
    from sentence_transformers import SentenceTransformer

    encoder = SentenceTransformer("sentence-transformers/all-mpnet-base-v2")
    encoder.max_seq_length = MAX_LENGTH
    return encoder


@cache
def _embedded(texts: tuple[str, ...]) -> Floats:
    return np.asarray(_probe_encoder().encode(list(texts), normalize_embeddings=True))


def probe(rows: Draw, seed: int) -> Predictor:
    """Class-balanced logistic regression (C = 10) on normalised all-mpnet-base-v2 embeddings."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier

    model = LogisticRegression(C=10, class_weight="balanced", max_iter=1000)
    truth = [row["label"] for row in rows.gold]
    if isinstance(truth[0], list):
        model, columns = OneVsRestClassifier(model), np.eye(len(rows.labels))
        truth = [[label in own for label in rows.labels] for own in truth]
    else:  # A random sample may miss a label, which then has a column of zeros.
        columns = np.eye(len(rows.labels))[[*map(rows.labels.index, sorted(set(truth)))]]
    model.fit(_embedded(tuple(map(text_of, rows.gold))), np.array(truth))
    return lambda test: Answers(model.predict_proba(_embedded(tuple(map(text_of, test)))) @ columns)


def setfit(rows: Draw, seed: int) -> Predictor:
    """The library's defaults on paraphrase-mpnet-base-v2, which train for one whole epoch."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained("sentence-transformers/paraphrase-mpnet-base-v2")
    model.model_body.max_seq_length = MAX_LENGTH
    texts = [text_of(row) for row in rows.gold]
    truth = [rows.labels.index(row["label"]) for row in rows.gold]
    with tempfile.TemporaryDirectory() as scratch:
        arguments = TrainingArguments(
            scratch, seed=seed, report_to="none", save_strategy="no", show_progress_bar=False
        )
        data = Dataset.from_dict({"text": texts, "label": truth})
        Trainer(model, arguments, train_dataset=data).train()
    return lambda test: Answers(model.predict_proba([*map(text_of, test)], as_numpy=True))
