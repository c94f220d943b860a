"""Real uploads, made beneath the owner's commands, so that a test can spoil them or cut them short."""

from itertools import pairwise

import numpy as np

from linkage_unit.rpc.uploads import take_submission
from owner_agent.submitting import sending
from owner_agent.submitting.held import Held
from owner_agent.submitting.rows import prepare_submission
from owner_agent.transport import open_transport
from pprl.agreement.transfer.listing import NO_MARKS, Marks
from pprl.core.progress import Progress
from pprl.records.extract import Extract
from pprl.records.io.reading import read_table
from pprl.records.mapping.config import ColumnMapping
from pprl.schemes.interface import TurnRequest, has_turns, turn_side
from pprl.schemes.owner.keys import Keys
from tests.support.remembering import remembering


@remembering()
def prepared(project, owner, table, **mapping):
    """The first submission of this table. Nothing is sent."""
    path = project.folder / "prepared.csv"
    table.write_csv(path)
    member = project.member(owner)
    extract = Extract.of(read_table(path), member.manifest.encoding, ColumnMapping(**mapping))
    return prepare_submission(Held(open_transport(member), NO_MARKS, b""), extract, 0, Progress())


def upload_of(submission, base=None):
    """The upload that turns the submission `base` into this one, or a whole upload."""
    digest, marks = (base.header.digest, Marks.of(base.listing)) if base else (b"", NO_MARKS)
    return sending._upload(submission, digest, marks, submission.listing[:0])


def hand_over(project, owner, upload, content=None, offset=0, **header_changes):
    """Give the unit the upload, or other bytes under its header, without a connection."""
    header = upload.header()
    header.upload.offset = offset
    for name, value in header_changes.items():
        setattr(header, name, value)
    chunks = map(bytes, upload.chunks(offset)) if content is None else [content]
    take_submission(project.unit.store, project.stored(), owner, header, chunks)


def rows_of(submission):
    """Each row's handle and bytes, as `Project.rows_at_unit` gives them."""
    return sorted((handle.rstrip(b"\0"), row) for handle, row in submission.preview(len(submission.listing)))


def after_turns(project, sender, rows):
    """What the other owners' turns would make of the sender's `rows_of`, if the profile has turns."""
    stored = project.stored()
    if not has_turns(stored.manifest.encoding.profile):
        return rows
    handles, sent = zip(*rows, strict=True)
    heads = np.frombuffer(b"".join(sent), np.uint8).reshape(len(rows), -1)
    route = stored.route(sender)
    for previous, member in pairwise(map(project.member, route)):
        keys = project.keys()[0], Keys(member.identity.handle_key, member.fingerprint)
        request = TurnRequest(heads, route, previous.identity.card(), member.identity, *keys, stored.epoch)
        heads = turn_side(stored.manifest.encoding).take(request)
    return sorted(zip(handles, map(np.ndarray.tobytes, heads), strict=True))
