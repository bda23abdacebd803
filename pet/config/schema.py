"""How a row of the user's file becomes an example. A classifier stores this, to read new rows."""

from typing import Annotated

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from pet.example import Example

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Names = Annotated[
    list[Name],
    BeforeValidator(lambda names: [names] if isinstance(names, str) else names),
    Field(min_length=1),
]


class Section(BaseModel):
    """A part of a YAML file. It is frozen, and refuses keys that it does not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, serialize_by_alias=True)


class Derivation(Section):
    """A column made from another. The steps apply in the order of these fields."""

    source: Names = Field(alias="from")
    """The first of these columns that the row has."""
    spans: Name | None = None
    """A column of {start, end} character positions, which cut the text into a list."""
    star: Name | None = None
    """A column with the number of a word, from 0, to put between asterisks."""
    map: dict[Name, str] = {}
    replace: dict[Annotated[str, Field(min_length=1)], str] = {}
    before: Name | None = None
    after: Name | None = None
    clause: bool = False
    """Fit a sentence into another: no capital at the start, and no full stop at the end."""

    @model_validator(mode="before")
    @classmethod
    def _a_name_is_its_source(cls, value: object) -> object:
        return {"from": value} if isinstance(value, str | list) else value


class Schema(Section):
    """The columns that make an example, and how they are read."""

    fields: list[str]
    """The texts of an example."""
    rows: str | None = None
    """A dotted path to nested objects, each of which is a row."""
    derive: dict[str, Derivation] = {}
    language: str | None = None
    candidates: list[str] = []
    """The columns that hold an example's own label words."""
    listed: bool = False
    """Whether one column lists any number of candidates, so that a label is a place in it."""
    multi_label: bool = False

    @property
    def columns(self) -> list[str]:
        """The columns that a file must hold, each under its first name."""
        columns: list[str | None] = []
        for name in [*self.fields, *self.candidates, self.language]:
            made = self.derive.get(name or "")
            columns += [made.source[0], made.spans, made.star] if made else [name]
        return list(dict.fromkeys(filter(None, columns)))

    def outputs(self, labels: list[str]) -> list[str]:
        """Return a sequence classifier's outputs: the labels, or one score for each candidate."""
        return ["score"] if self.listed or self.candidates[1:] else labels

    def candidate_cells(self, row: Example) -> dict[str, str]:
        """Return a row's candidates as the cells of a table would hold them."""
        cells = ["|".join(row.candidates)] if self.listed else row.candidates
        return dict(zip(self.candidates, cells, strict=True))

    def reading(self, fields: list[str], language: bool) -> "Schema":
        """Return the schema of a model that reads `fields`, candidates and maybe the language."""
        used = [*fields, *self.candidates, self.language if language else None]
        derive = {name: made for name, made in self.derive.items() if name in used}
        return self.model_copy(update={"fields": fields, "derive": derive, "language": used[-1]})
