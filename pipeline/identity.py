"""Decide which known tray each tray in a frame is.

The strongest evidence goes first: a person's word, the label, the image, the place. What is left is a new
tray if it can be none of the missing ones, and otherwise stays in doubt.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from statistics import fmean

from chamberctl.pipeline.identity_evidence import LIKELY, MARGIN, SURE, Pairing, pairings
from chamberctl.pipeline.identity_types import (
    Assignment,
    KnownTray,
    SeenTray,
    TrayLink,
    cell_names,
    possible_turns,
    turn_cell,
)

__all__ = ["Assignment", "KnownTray", "SeenTray", "TrayLink", "cell_names", "link_trays"]

_OVERNIGHT = timedelta(days=2, hours=12)
"""Plants of any kind look like themselves after this long, whatever the other trays show."""
_WIDE_MARGIN = 3.0
"""A likeness short of sure needs this lead, unless lids or weeks explain it and the tray never left."""
_HINT = 3.5
"""Likeness too weak to link by, but enough to distrust a place: real trays keep it for three weeks."""
_FEWEST_TO_POOL, _POOLED_LIKENESS = 3, 2.75
"""Eight real trays average 4.8 after three weeks; other trays in their places average up to 2.2."""
_SLIPPED = "Its pots match a known tray only when moved by a row or a column."


def link_trays(
    seen: Sequence[SeenTray],
    known: Sequence[KnownTray],
    time: datetime,
    pitch_px: float,
    assignments: Sequence[Assignment] = (),
) -> list[TrayLink]:
    """One link for each seen tray. No known tray is given to two of them."""
    frame = _Frame(seen, pairings(seen, known, time, pitch_px))
    frame.follow(assignments)
    frame.link_by_label()
    frame.link_by_image()
    frame.link_by_place()
    frame.settle_the_rest()
    return [frame.links[position] for position in range(len(seen))]


class _Frame:
    """The links of one frame while they are being decided."""

    def __init__(self, seen: Sequence[SeenTray], pairs: list[Pairing]) -> None:
        self.seen, self.pairs = seen, pairs
        self.links: dict[int, TrayLink] = {}
        self.assigned: set[int] = set()
        # Where one tray is recognised, the light and the focus are good enough to recognise the others.
        self.images_work = any(pair.score >= SURE for pair in pairs)
        self.rearranged = _all_strange(pairs) or any(map(self._shows_a_move, range(len(seen))))

    def follow(self, assignments: Sequence[Assignment]) -> None:
        named = Counter(word.tray_id for word in assignments)
        for word in assignments:
            if word.tray_id is not None and named[word.tray_id] > 1:
                self._doubt(word.position, "Two trays in this photo were assigned to the same tray.")
            else:
                self.links[word.position] = TrayLink(word.tray_id, word.tray_id is None, word.turns, None)
                self.assigned.add(word.position)

    def link_by_label(self) -> None:
        for position in self._undecided():
            label = self.seen[position].label
            wearers = {index for index, tray in enumerate(self.seen) if label and tray.label == label}
            owners = {pair.tray.id for pair in self._of(position) if pair.same_label}
            claims = [pair for pair in self._open() if pair.position == position and pair.same_label]
            if len(wearers - self.assigned) > max(1, len(owners)):
                self._doubt(position, f"{len(wearers)} trays carry the label {label}.")
            elif len(wearers) == 1 and len(owners) == 1 and claims:
                self._weigh_label(position, claims)

    def link_by_image(self) -> None:
        for pair in sorted(self._open(), key=lambda pair: -pair.score):
            faint_is_normal = not (pair.missed or pair.change.comparable)
            lead = MARGIN if pair.score >= SURE or faint_is_normal else _WIDE_MARGIN
            if pair.score >= LIKELY and pair in self._open() and self._lead(pair) >= lead:
                self._link(pair)

    def link_by_place(self) -> None:
        stayed = [pair for pair in self._open() if pair.in_place and self._place_will_do(pair)]
        for pair in stayed:
            if not any(_compete(pair, other) for other in stayed):
                self._link(pair)

    def settle_the_rest(self) -> None:
        left = self._open()
        for position in self._undecided():
            missing = [pair for pair in left if pair.position == position]
            if any(pair.slipped for pair in self._of(position)):
                self._doubt(position, _SLIPPED)
            elif any(pair.score >= SURE for pair in self._of(position)):
                self._doubt(position, "It looks like a tray that another in this photo also seems to be.")
            elif not all(self._ruled_out(pair) for pair in missing):
                self._doubt(
                    position, "Neither a label nor its look tells which tray it is, or which way round."
                )
            else:
                gone = [pair.tray.id for pair in missing if pair.in_place and not pair.missed]
                turns = _first_turns(self.seen[position])
                self.links[position] = TrayLink(None, True, turns, None, replaces=min(gone, default=None))

    def _weigh_label(self, position: int, claims: list[Pairing]) -> None:
        """The label names the tray unless the image says otherwise; it remains to find the turn."""
        best, label = max(claims, key=lambda pair: pair.score), self.seen[position].label
        rivals = [pair for pair in self.pairs if _compete(pair, best)]
        fitting = [pair for pair in claims if pair.label_cell_fits]
        stayed = [pair for pair in claims if pair.stayed and self._undisturbed(pair)]
        needed = SURE if best.label_cell_fits is False else LIKELY
        if any(pair.slipped for pair in claims):
            self._doubt(position, _SLIPPED)
        elif any(pair.score >= max(SURE, best.score + MARGIN) for pair in rivals):
            self._doubt(position, f"The label {label} seems to have been moved from one tray to another.")
        elif best.score >= needed and _beats(best, claims) >= MARGIN:
            self._link(best)
        elif best.change.replanted:
            afresh = [pair for pair in claims if pair.turns == _first_turns(self.seen[position])]
            self._link((fitting or stayed or afresh)[0])
        elif best.score < LIKELY and (best.tray.disputed or (best.change.planted and self._unlike(best))):
            self._doubt(position, f"It carries the label {label}, but does not look like that tray.")
        elif len(fitting) == 1 or stayed:
            self._link(fitting[0] if len(fitting) == 1 else stayed[0])
        else:
            self._doubt(position, f"Nothing shows which way round the tray labelled {label} stands.")

    def _place_will_do(self, pair: Pairing) -> bool:
        if any(other.slipped for other in self._of(pair.position)):
            return False
        if pair.score >= LIKELY and self._lead(pair) >= MARGIN and not pair.other_label:
            return True
        if not pair.stayed or pair.other_label or not self._undisturbed(pair):
            return False
        if any(rival.score >= max(LIKELY, pair.score + MARGIN) for rival in self._rivals(pair)):
            return False
        return pair.score >= LIKELY or not self._suspicious(pair)

    def _suspicious(self, pair: Pairing) -> bool:
        """Whether it means anything that a tray, standing where it stood, is not recognised."""
        change = pair.change
        # A tray that was in doubt and has left its place could be standing in this one.
        disputed = {other.tray.id for other in self.pairs if other.tray.disputed}
        if change.replanted or disputed - {other.tray.id for other in self.pairs if other.in_place}:
            return True
        if change.comparable:
            return self.images_work or (change.planted and change.gap <= _OVERNIGHT)
        if change.planted and any(rival.score >= max(_HINT, pair.score + 1) for rival in self._rivals(pair)):
            return True
        # Lids came off, or weeks passed; but every other tray that went through the same is recognised.
        peers: dict[int, float] = {}
        for other in self.pairs:
            if other.tray.id != pair.tray.id and not other.missed and not other.change.comparable:
                peers[other.tray.id] = max(other.score, peers.get(other.tray.id, 0.0))
        return min(peers.values(), default=0.0) >= max(SURE, 2 * pair.score)

    def _ruled_out(self, pair: Pairing) -> bool:
        """Whether the seen tray is certainly not this missing one, turned so."""
        if pair.score >= LIKELY:
            return False
        if pair.other_label or pair.change.replanted:
            return True
        # In the missing tray's own place either sign alone has other causes, such as cling film or lids.
        signs = (self._unlike(pair), pair.change.emptied)
        return all(signs) if pair.in_place else any(signs)

    def _unlike(self, pair: Pairing) -> bool:
        return self.images_work and pair.change.comparable and pair.score < LIKELY

    def _undisturbed(self, pair: Pairing) -> bool:
        return not (self.rearranged or pair.missed or pair.tray.disputed)

    def _shows_a_move(self, position: int) -> bool:
        """Whether this tray has plainly been moved or turned, in which case its neighbours may have been."""
        pairs = self._of(position)
        in_place = max((pair.score for pair in pairs if pair.stayed), default=0.0)
        named = [pair for pair in pairs if pair.same_label and not pair.missed]
        by_label = bool(named) and not any(pair.stayed for pair in named)
        return by_label or any(
            pair.score >= max(SURE, in_place + MARGIN) and not pair.missed for pair in pairs
        )

    def _lead(self, pair: Pairing) -> float:
        return _beats(pair, self._rivals(pair))

    def _rivals(self, pair: Pairing) -> list[Pairing]:
        """The other readings of this seen tray, and the other claims on this known one."""
        taken = {link.tray_id for link in self.links.values()}
        placed = {position for position, link in self.links.items() if link.doubt is None}
        return [
            other
            for other in self.pairs
            if (other.position == pair.position or other.tray.id == pair.tray.id)
            and other is not pair
            and other.tray.id not in taken
            and other.position not in placed
        ]

    def _of(self, position: int) -> list[Pairing]:
        return [pair for pair in self.pairs if pair.position == position]

    def _open(self) -> list[Pairing]:
        taken = {link.tray_id for link in self.links.values()}
        return [pair for pair in self.pairs if pair.position not in self.links and pair.tray.id not in taken]

    def _undecided(self) -> list[int]:
        return [position for position in range(len(self.seen)) if position not in self.links]

    def _link(self, pair: Pairing) -> None:
        self.links[pair.position] = TrayLink(pair.tray.id, False, pair.turns, None, strangers=pair.strangers)

    def _doubt(self, position: int, why: str) -> None:
        self.links[position] = TrayLink(None, False, 0, why)


def _all_strange(pairs: Sequence[Pairing]) -> bool:
    """Whether the planted trays, taken together, are no more like those that stood there than chance.

    After weeks no one tray need be recognisable, but the same plants in the same places still show overall.
    """
    scores = [pair.score for pair in pairs if pair.stayed and pair.change.planted and not pair.missed]
    return len(scores) >= _FEWEST_TO_POOL and fmean(scores) < _POOLED_LIKENESS


def _compete(a: Pairing, b: Pairing) -> bool:
    """Two seen trays that claim one known tray, or the reverse."""
    return (a.position == b.position) != (a.tray.id == b.tray.id)


def _beats(pair: Pairing, others: Iterable[Pairing]) -> float:
    return pair.score - max((other.score for other in others if other is not pair), default=0.0)


def _first_turns(tray: SeenTray) -> int:
    """A new tray is turned to bring its label to the top right, or as near as a turn can."""
    if tray.label_cell is None:
        return 0
    cells = {turns: turn_cell(tray.shape, tray.label_cell, turns) for turns in possible_turns(tray.shape)}
    return min(cells, key=lambda turns: (cells[turns][0], -cells[turns][1]))
