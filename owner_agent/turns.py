"""Take this owner's turns on the other owners' rows, under a scheme that has turns.

An owner applies its turn key to whatever it accepts, so it accepts only another owner's rows, on their way round the
owners of the terms in force, and no more of them than those terms allow. Each batch goes back to the unit as soon as it
is done, so a crash loses little.
"""

from collections import Counter
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from filelock import FileLock

from owner_agent.secret import settle_keys
from owner_agent.transport import Transport
from pprl.agreement.identity import Name, sha256
from pprl.agreement.transfer.routes import route_of
from pprl.agreement.wire import linkage_pb2 as wire
from pprl.client.membership import Membership
from pprl.client.withdrawals import known_withdrawals
from pprl.core.arrays import cores
from pprl.core.documents import Document
from pprl.core.errors import InputError, LimitError
from pprl.core.progress import Listener
from pprl.core.wording import counted
from pprl.schemes.interface import TurnRequest, owner_side, turn_side
from pprl.schemes.owner.keys import Keys

_TALLY_FILE = "turns.json"
_TALLY_LOCK_FILE = "turns.lock"
_NAME_BYTES = 16
_BATCHES_PER_CORE = 8
"""The batches that are fetched at once, for each core. The cores rest during a fetch, so it must be rare."""


class _Tally(Document):
    """Every batch that this folder has accepted. One that is handed over again shows nothing new, and counts once."""

    noun: ClassVar[str] = "count of turns"

    rows: dict[Name, dict[str, int]]
    """The number of rows in each batch, by sender and then by the start of the batch's digest."""


def take_turns(transport: Transport, listener: Listener) -> dict[str, int]:
    """Take the turns that wait now, and return the number of rows for each sender."""
    member = transport.member
    waiting = transport.status.rows_awaiting_turn.get(member.identity.name, 0)
    if not waiting:
        return {}
    taker = _Taker(transport)
    done: Counter[str] = Counter()
    in_all: dict[str, int] = {}
    with listener.progress.stage("turns") as advance:
        while turns := transport.turns(_BATCHES_PER_CORE * cores()):
            for turn in turns:
                taker.check(turn)
            in_all = _count_against_limits(member, turns)
            with closing(taker.take_all(turns)) as answers:
                # A parcel is written once, with all its batches.
                for together in ([answer] for answer in answers) if transport.is_live else [list(answers)]:
                    transport.return_turns(together)
                    for answer in together:
                        done[answer.route[0]] += len(answer.places)
                    advance(min(1, done.total() / waiting))
            if not transport.is_live:
                break
    for sender, rows in done.items():
        listener.say(
            f"Took your turn on {counted(rows, 'turns', sender)} row(s) of {sender}. That makes {in_all[sender]:,} of "
            f"the {member.manifest.most_rows(sender):,} that the terms allow."
        )
    return dict(done)


@dataclass(repr=False)
class _Taker:
    transport: Transport

    def __post_init__(self) -> None:
        member = self.transport.member
        manifest = member.manifest
        withdrawn = known_withdrawals(member.folder)
        self._cards = {card.name: card for card in manifest.remaining_owner_cards if card.name not in withdrawn}
        self._row_bytes = owner_side(manifest.encoding, manifest.policy.matching).shape.head_bytes
        self._side = turn_side(manifest.encoding)
        self._shared_keys, _ = settle_keys(self.transport)

    def check(self, turn: wire.Turn) -> None:
        name = self.transport.member.identity.name
        sender = turn.route[0] if turn.route else ""
        if sender == name:
            raise InputError("The unit handed you your own rows, so no turn was taken. Tell the other owners.")
        if sender not in self._cards or list(turn.route) != route_of(sender, list(self._cards)):
            raise InputError("The unit handed over rows that do not go round this project's owners. Try again.")
        if turn.epoch != self.transport.status.epoch or len(turn.rows) != len(turn.places) * self._row_bytes:
            raise InputError("The unit handed over rows of another epoch or size, so no turn was taken. Try again.")

    def take_all(self, turns: Sequence[wire.Turn]) -> Generator[wire.Turn, None, None]:
        """Each batch after this owner's turn. While one is checked or sent back, others keep the cores busy."""
        with ThreadPoolExecutor(cores() + 1) as pool:
            yield from pool.map(self._take, turns)

    def _take(self, turn: wire.Turn) -> wire.Turn:
        member = self.transport.member
        route = list(turn.route)
        request = TurnRequest(
            heads=np.frombuffer(turn.rows, np.uint8).reshape(len(turn.places), self._row_bytes),
            route=route,
            previous=self._cards[route[route.index(member.identity.name) - 1]],
            signer=member.identity,
            shared_keys=self._shared_keys,
            owner_keys=Keys(member.identity.handle_key, member.fingerprint),
            epoch=turn.epoch,
        )
        answer = wire.Turn()
        answer.CopyFrom(turn)
        answer.rows = self._side.take(request).tobytes() if turn.places else b""
        return answer


def _count_against_limits(member: Membership, turns: Sequence[wire.Turn]) -> dict[str, int]:
    """Note the batches before any is answered, and return each sender's rows over the project's life."""
    path = member.folder / _TALLY_FILE
    with FileLock(member.folder / _TALLY_LOCK_FILE):
        batches = _Tally.load(path).rows if path.exists() else {}
        for turn in turns:
            batches.setdefault(turn.route[0], {})[sha256(turn.rows)[:_NAME_BYTES].hex()] = len(turn.places)
        in_all = {sender: sum(of_sender.values()) for sender, of_sender in batches.items()}
        for sender in dict.fromkeys(turn.route[0] for turn in turns):
            if in_all[sender] > (most := member.manifest.most_rows(sender)):
                raise LimitError(
                    f"You are asked to encrypt more rows of {sender} than the {most:,} that the terms allow, so you "
                    f"took no further turn. If {sender} has good reason, the owners can amend its max_rows."
                )
        _Tally(rows=batches).save(path, private=True)
    return in_all
