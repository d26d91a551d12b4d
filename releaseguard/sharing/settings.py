"""Whether to share. This is all that is imported when `POSTGRES_URL` is unset."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from releaseguard.errors import InputError

_LONGEST_DAYS = 36_500


@dataclass(frozen=True)
class Sharing:
    url: str = field(repr=False)
    retention_days: int

    @classmethod
    def read(cls, values: Mapping[str, str]) -> Self | None:
        if "POSTGRES_URL" not in values:
            return None
        if not re.match(r"postgres(ql)?(\+\w+)?://", values["POSTGRES_URL"]):
            raise InputError(
                "The variable POSTGRES_URL is not a PostgreSQL address. "
                "Write it as postgresql://USER:PASSWORD@HOST/DATABASE, or unset it."
            )
        days = values.get("RG_RETENTION_DAYS", "30")
        if not re.fullmatch(r"[0-9]{1,9}", days) or int(days) > _LONGEST_DAYS:
            raise InputError(
                f"The variable RG_RETENTION_DAYS={days} is out of range. Give a whole number from 0 to {_LONGEST_DAYS}."
            )
        return cls(values["POSTGRES_URL"], int(days) or _LONGEST_DAYS)
