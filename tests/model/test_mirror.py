from hypothesis import given
from hypothesis import strategies as st

from moorage.model.events import Deleted, Synced, Upserted, Watch
from moorage.model.kinds import POD
from moorage.model.mirror import Mirror
from moorage.model.objects import Metadata, Object

WATCH = Watch(POD)


def an_object(name, uid="u1", version="1", namespace="ns"):
    return Object(Metadata(name, namespace, uid, version))


def holding(*objects):
    mirror = Mirror(WATCH)
    for obj in objects:
        mirror.upsert(obj)
    return mirror


def test_a_version_is_delivered_once():
    mirror, changed = holding(an_object("a")), an_object("a", version="2")

    assert mirror.upsert(an_object("a")) == []
    assert mirror.upsert(changed) == [Upserted(WATCH, changed)]


def test_a_reused_name_deletes_the_old_object_first():
    new = an_object("a", uid="u2")

    assert holding(an_object("a")).upsert(new) == [Deleted(WATCH, "ns", "a", "u1"), Upserted(WATCH, new)]


def test_a_delete_names_the_uid_that_was_delivered_and_happens_once():
    mirror, gone = holding(an_object("a")), an_object("a", uid="never-seen").metadata

    assert mirror.delete(gone) == [Deleted(WATCH, "ns", "a", "u1")]
    assert mirror.delete(gone) == []


def test_what_only_an_abandoned_list_held_is_deleted_before_the_sync():
    mirror = holding()
    mirror.begin_list()
    mirror.upsert(an_object("node", namespace=""))
    mirror.begin_list()

    assert mirror.end_list() == [Deleted(WATCH, "", "node", "u1"), Synced(WATCH)]


objects = st.builds(an_object, *map(st.sampled_from, ("abc", "uv", "12", ["", "ns"])))
lists = st.lists(objects, unique_by=lambda obj: (obj.metadata.namespace, obj.metadata.name))
steps = st.tuples(st.sampled_from(["upsert", "delete", "abandoned list", "list"]), lists)


@given(st.lists(steps), lists)
def test_after_any_history_a_list_leaves_a_controller_with_just_that_list(history, final):
    mirror, events = holding(), []
    for step, batch in [*history, ("list", final)]:
        if step.endswith("list"):
            mirror.begin_list()
        for obj in batch:
            events += mirror.delete(obj.metadata) if step == "delete" else mirror.upsert(obj)
        if step == "list":
            events += mirror.end_list()

    held = {}
    for event in events:
        match event:
            case Upserted(obj=Object(metadata=meta)):
                held[meta.namespace, meta.name, meta.uid] = meta.resource_version
            case Deleted():
                del held[event.namespace, event.name, event.uid]

    metas = [obj.metadata for obj in final]
    assert held == {(meta.namespace, meta.name, meta.uid): meta.resource_version for meta in metas}
    assert len(mirror) == len(final)
