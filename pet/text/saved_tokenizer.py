"""A tokenizer that transformers saved, opened with the library `tokenizers` alone."""

import json

from tokenizers import Tokenizer


class SavedTokenizer:
    """Has the attributes of a tokenizer of transformers that `Encoder` needs for a classifier."""

    mask_token_id = None

    def __init__(self, definition: bytes, config: bytes, typed: bool) -> None:
        """Take the contents of tokenizer.json and tokenizer_config.json.

        `typed` says whether the model takes `token_type_ids`.
        """
        self.backend_tokenizer = backend = Tokenizer.from_buffer(definition)
        added = backend.get_added_tokens_decoder()
        self.all_special_ids = [number for number, token in added.items() if token.special]
        self.unk_token_id = backend.token_to_id(str(json.loads(config).get("unk_token")))
        self.model_input_names = ["input_ids", *(["token_type_ids"] if typed else [])]
