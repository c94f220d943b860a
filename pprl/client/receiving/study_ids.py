"""Study IDs, from the bytes that the unit sends to the text in a researcher's tables."""

import numpy as np
import polars as pl

from pprl.core.handles import STUDY_ID, StudyIds
from pprl.records.io.output import hexadecimal


def unpack_study_ids(packed: bytes) -> StudyIds:
    return StudyIds(np.frombuffer(packed, STUDY_ID))


def study_ids_as_text(study_ids: StudyIds) -> pl.Series:
    """The study IDs as text: an `S`, so that no spreadsheet reads one as a number, and then hexadecimal digits."""
    return hexadecimal(study_ids.tobytes(), STUDY_ID.itemsize, "S")
