"""Where a student keeps its weights, so that its network can be built without transformers."""

from pydantic import BaseModel, Field


class LayerNames(BaseModel):
    """The modules of one layer, by their names in the weights' file."""

    projections: tuple[str, str, str]
    """The query, key and value projections."""
    attention_output: str
    attention_norm: str
    intermediate: str
    output: str
    output_norm: str


class Blueprint(BaseModel):
    """A sequence classifier whose layers have BERT's shape. Its strings are names of modules."""

    words: str
    positions: str
    types: str | None
    typed: bool
    """Whether the tokenizer tells the model to which text of a pair each token belongs."""
    embedding_norm: str
    layers: list[LayerNames] = Field(min_length=1, max_length=100)
    head: tuple[str, str]
    """The two linear maps of the classification head, which has a tanh between them."""
    first_position: int = Field(ge=0)
    heads: int = Field(gt=0)
    epsilon: float
    """What each layer norm adds to the variance."""
    distance_bias: list[list[float]] | None = None
    """What attention adds for a key's position less its query's, [heads, 2 * max_length - 1]."""
