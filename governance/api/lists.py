"""Paging and filtering, the same for every list."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Any, Generic, Literal, TypeVar

from django.db.models import QuerySet
from pydantic import AfterValidator, BaseModel, Field

from runs import paging
from runs.refusals import Invalid

DEFAULT_SIZE = 100

Item = TypeVar("Item")


def _in_utc(moment: datetime) -> datetime:
    if not 1 < moment.year < 9999:
        raise ValueError("should be between the years 2 and 9998")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


Moment = Annotated[datetime, AfterValidator(_in_utc)]
Id = Annotated[int, Field(ge=0, le=paging.LARGEST_KEY)]


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The `cursor` of the next page, or null on the last.")


class Paging(BaseModel):
    cursor: str | None = Field(None, description="The `next` of the page before.")
    limit: int = Field(DEFAULT_SIZE, description=f"Items on a page, at most {paging.LARGEST_SIZE}.")
    order: Literal["oldest", "newest"] | None = Field(None, description="Which come first.")

    def rows(self, rows: "QuerySet[Any]", first: str = "oldest") -> paging.Page[Any]:
        if self.limit > paging.LARGEST_SIZE:
            detail = f"The limit is {paging.LARGEST_SIZE:,} items on a page. Follow `next` for more."
            raise Invalid("invalid_limit", detail, "limit")
        return paging.paginate(rows, self.cursor, size=self.limit, newest_first=(self.order or first) == "newest")

    def page(self, rows: "QuerySet[Any]", present: Callable[[Any], Any], first: str = "oldest") -> dict[str, Any]:
        found = self.rows(rows, first)
        return {"items": [present(row) for row in found.items], "next": found.next}


class AcrossRuns(Paging):
    run: Id | None = None
    agent: str | None = None
    since: Moment | None = Field(None, description="From this moment. With no zone it is UTC.")
    until: Moment | None = Field(None, description="Up to this moment.")

    def narrowed(self, rows: "QuerySet[Any]", time: str, agent: str = "run__agent__name") -> "QuerySet[Any]":
        return where(
            rows, run_id=self.run, **{agent: self.agent, f"{time}__gte": self.since, f"{time}__lte": self.until}
        )


def where(rows: "QuerySet[Any]", **filters: Any) -> "QuerySet[Any]":
    """With those filters that were given."""
    return rows.filter(**{lookup: value for lookup, value in filters.items() if value is not None})
