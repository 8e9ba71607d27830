"""The bodies of requests and answers."""

from typing import Annotated

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field

MAX_PRODUCTS, MAX_TEXT_CHARACTERS, MAX_TOP, MAX_FILTERS = 256, 20_000, 200, 100

Text = Annotated[str, Field(max_length=MAX_TEXT_CHARACTERS)]
Top = Annotated[int, Field(ge=1, le=MAX_TOP, description="How many results.")]
Values = Annotated[list[Text], Field(min_length=1, max_length=MAX_FILTERS)]
PHOTO = "A photo file's bytes, in base64."


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Product(Body):
    title: Text | None = Field(None, description="The title, and any further text.")
    photo: Base64Bytes | None = Field(None, description=PHOTO)
    known: dict[Text, Text | Values | None] = Field({}, description="Values to keep, by attribute.")


class Products(Body):
    products: list[Product] = Field(min_length=1, max_length=MAX_PRODUCTS)


class Predicted(BaseModel):
    values: dict[str, str | list[str] | None] = Field(
        description="The best value, however unsure. A list is a set."
    )
    confidences: dict[str, float]
    alternatives: dict[str, list[tuple[str, float]]]
    sure: dict[str, str | list[str] | None] = Field(
        description="What fill would write at its default precision."
    )
    quotes: dict[str, str] = Field(description="The words that each copied value came from.")
    problems: dict[str, str]


class Search(Body):
    text: Text | None = Field(None, description="Words to match.")
    photo: Base64Bytes | None = Field(None, description=PHOTO)
    where: dict[Text, Text | Values] = Field(
        {}, max_length=MAX_FILTERS, description="A value, or several that will do, by column."
    )
    top: Top = 10


class Found(BaseModel):
    id: str
    score: float
    text: str


class Describe(Body):
    photo: Base64Bytes = Field(description=PHOTO)
    top: Top = 10


class Term(BaseModel):
    term: str
    score: float


class Health(BaseModel):
    status: str = "ok"
    attributes: list[str] | None = Field(description="Those of the model, if there is one.")
    products: int | None = Field(description="In the index, if there is one.")


class Refusal(BaseModel):
    detail: str


class Trial(Product):
    attribute: Text | None = None
