"""Converts the features of a released format, so that a store answers without its pictures."""

from collections.abc import Sequence

from knnrs.features.registry import FeatureKind
from knnrs.progress import track
from knnrs.store.directory import Store, write_errors
from knnrs.store.segments import Segment, key_of, write_segment


def has_stand_ins(store: Store, kinds: Sequence[FeatureKind]) -> bool:
    """Whether features of a predecessor, converted or not, wait for their pictures to be read again."""
    keys = {key for kind in kinds if kind.predecessor for key in (kind.predecessor.key, kind.converted_key)}
    return not keys.isdisjoint(map(key_of, _segment_names(store)))


def convert_predecessors(store: Store, kinds: Sequence[FeatureKind]) -> bool:
    """Says whether there were any. One transaction replaces each segment, so a run can resume."""
    successors = {kind.predecessor.key: (kind, kind.predecessor) for kind in kinds if kind.predecessor}
    if successors.keys().isdisjoint(map(key_of, _segment_names(store))):
        return False
    with store.writing(create=False):
        names = [name for name in _segment_names(store) if key_of(name) in successors]
        for name in track(names, "Converting the store", len(names)):
            kind, predecessor = successors[key_of(name)]
            segment = Segment(store.segments / name)
            digests = enumerate(segment.digest_list())
            features = {digest: predecessor.convert(segment.arrays(slot)) for slot, digest in digests}
            with write_errors(store.directory):
                converted = write_segment(store.segments, kind.converted_key, features)
            with store.changing() as catalogue:
                catalogue.swap_segments(add=[converted], drop=[name])
            del segment, features  # Windows cannot delete a mapped file.
            store.sweep()
    return True


def _segment_names(store: Store) -> list[str]:
    if not store.exists():
        return []
    with store.reading() as catalogue:
        return catalogue.segments()
