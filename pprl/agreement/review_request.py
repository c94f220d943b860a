"""What the operator hands an owner for the review of a clerical sample."""

from typing import Annotated, ClassVar

from pydantic import Field

from pprl.agreement.identity import Name
from pprl.core.documents import Document, Label
from pprl.core.handles import HANDLE_BYTES


class ReviewRequest(Document):
    """A list of records to review.

    It names only the owner's own, and says neither which are linked nor which are in the sample.
    """

    noun: ClassVar[str] = "review request"

    project: bytes
    """The project's fingerprint."""
    owner: Name
    items: dict[Label, Annotated[bytes, Field(min_length=HANDLE_BYTES, max_length=HANDLE_BYTES)]]
    """Each record's handle, under the code by which the reviewers' sheet knows it."""
