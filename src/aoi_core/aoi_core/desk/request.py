"""What all requests and replies have in common, and signing in."""

from typing import Annotated, ClassVar, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, StringConstraints

MAX_REQUEST_BYTES = 40_000_000
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60)]
Key = Annotated[str, StringConstraints(min_length=1, max_length=64)]


class Message(BaseModel):
    """Unknown keys are passed over, so that a station need not be of the cell's release."""

    model_config = ConfigDict(
        frozen=True,
        allow_inf_nan=False,
        ser_json_bytes="base64",
        val_json_bytes="base64",
        defer_build=True,
    )


class Done(Message):
    pass


Reply = TypeVar("Reply", bound=Message)


class Request(Message, Generic[Reply]):
    """Its class's name is its `kind`."""

    for_engineers: ClassVar[bool] = False
    timeout_s: ClassVar[float] = 15

    @classmethod
    def reply_type(cls) -> type[Reply]:
        generics = (getattr(base, "__pydantic_generic_metadata__", {}) for base in cls.__mro__)
        return next(each["args"][0] for each in generics if each.get("args"))


class Badge(Message):
    person: str
    token: str = ""
    """Empty for an operator."""


class SignIn(Request[Badge]):
    person: Name
    password: str = ""
