"""The base class of validated, immutable settings, with one-line error messages."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from rclab_hw.errors import RclabError, UsageError


class FrozenModel(BaseModel):
    """A frozen pydantic model that rejects unknown fields and raises `error_type`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
    error_type: ClassVar[type[RclabError]] = UsageError

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise self.error_type(self._format_error(error)) from None

    @classmethod
    def parse_fields(cls, fields: Mapping[str, Any], origin: object) -> Self:
        """Validate fields that came from a file or URL, naming that `origin` in any error."""
        try:
            return cls(**fields)
        except cls.error_type as error:
            raise cls.error_type(f"{origin}: {error}") from None

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy with some fields changed."""
        return type(self)(
            **{name: getattr(self, name) for name in self._get_field_names()} | changes
        )

    @classmethod
    def _get_field_names(cls) -> list[str]:
        return list(cls.model_fields)

    @classmethod
    def _format_error(cls, error: ValidationError) -> str:
        first_error = error.errors()[0]
        field = ".".join(map(str, first_error["loc"]))
        if first_error["type"] == "extra_forbidden":
            return f"'{field}' is unknown; choose from {', '.join(cls._get_field_names())}"
        reason = first_error["msg"].removeprefix("Value error, ")
        if first_error["type"] not in ("value_error", "missing"):
            reason = f"{reason.removeprefix('Input ')}, not {str(first_error['input'])[:40]}"
        return f"{field}: {reason}" if field else reason
