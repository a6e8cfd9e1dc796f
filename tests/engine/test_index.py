"""An index gives the same answers as a plain search of its objects."""

from hypothesis import given, settings
from hypothesis import strategies as st

from webhook.engine.facts.index import Index
from webhook.engine.facts.queries import LABELS, NAME, Query
from webhook.engine.facts.tables import meets_query
from webhook.objects.likeness import is_misspelling
from webhook.objects.selectors import read_selector

letters = st.sampled_from("ab")
objects = st.builds(
    lambda namespace, name, labels, target: {
        "metadata": {"namespace": namespace, "name": name, "labels": labels},
        "target": target,
        "selector": labels,
    },
    letters,
    letters,
    st.dictionaries(letters, letters),
    letters,
)


@given(st.lists(st.tuples(st.booleans(), objects)))
def test_indexes_agree_with_a_plain_search_after_every_change(changes):
    index, plain = Index(), {}
    for is_put, obj in changes:
        key = (obj["metadata"]["namespace"], obj["metadata"]["name"])
        if is_put:
            index.put(obj)
            plain[key] = obj
        else:
            index.remove(obj)
            plain.pop(key, None)
        stored = [plain[each] for each in sorted(plain)]
        for namespace in ("", "a", "c"):
            in_namespace = [o for o in stored if namespace in ("", o["metadata"]["namespace"])]
            assert index.answer(Query("objects", "", namespace)) == in_namespace
            named = [o for o in in_namespace if o["metadata"]["name"] == "a"]
            assert index.answer(Query("objects", "", namespace, NAME, "a")) == named
            with_target = [o for o in in_namespace if o["target"] == "a"]
            assert index.answer(Query("objects", "", namespace, "target", "a")) == with_target
            labelled = [o for o in in_namespace if o["metadata"]["labels"].get("a") == "b"]
            selector = read_selector({"a": "b"})
            assert index.answer(Query("matching", "", namespace, LABELS, "", selector)) == labelled
            selecting = [o for o in in_namespace if o["selector"] in ({}, {"a": "b"})]
            query = Query("selecting", "", namespace, "selector", labels=(("a", "b"),))
            assert index.answer(query) == selecting
        values = sorted({o["metadata"]["labels"].get("a") for o in stored} - {None})
        assert index.answer(Query("labelValues", field="a")) == values
        assert index.answer(Query("hasLabel", field="a")) == bool(values)
        keys = [each["metadata"].get("labels", {}).keys() for each in stored]
        has_a_without_b = any("a" in each and "b" not in each for each in keys)
        assert index.answer(Query("hasLabel", field="a", value="b")) == has_a_without_b
        assert index.answer(Query("values", field="target")) == sorted(
            {o["target"] for o in stored}
        )


def test_a_field_with_many_values_is_searched_by_each():
    hosts = {"a": ["shop.example", "www.example"], "b": ["www.example"], "c": []}
    index = Index(
        {"metadata": {"namespace": "n", "name": name}, "rules": [{"host": each} for each in some]}
        for name, some in hosts.items()
    )

    def names(host):
        query = Query("objects", "", "", "rules[*].host", host)
        return [each["metadata"]["name"] for each in index.answer(query)]

    assert (names("www.example"), names("shop.example"), names("")) == (["a", "b"], ["a"], [])
    index.remove({"metadata": {"namespace": "n", "name": "a"}})
    assert (names("www.example"), names("shop.example")) == (["b"], [])


@st.composite
def slips(draw):
    """Return a text, and the same with a few characters near one another replaced."""
    alphabet = "abB-1"
    text = draw(st.text(alphabet, max_size=9))
    start = draw(st.integers(0, len(text)))
    end = draw(st.integers(start, start + 2))
    middle = draw(st.text(alphabet, max_size=2) | st.just(text[start:end][::-1]))
    return text, text[:start] + middle + text[end:] + draw(st.sampled_from(["", "", "-svc"]))


@settings(max_examples=1000)
@given(slips())
def test_an_index_finds_every_near_miss(texts):
    for written, meant in (texts, texts[::-1]):
        labels = {"app": meant, "tier": "web"}
        obj = {"metadata": {"name": meant, "labels": labels}, "selector": labels}
        wanted = labels | {"app": written}
        by_name = Query("objects", "", "", NAME, written, near=True)
        by_labels = Query("matching", "", "", LABELS, "x", read_selector(wanted), near=True)
        by_selector = Query("selecting", "", "", "selector", "x", (), (*wanted.items(),), near=True)
        for query in by_name, by_labels, by_selector:
            assert Index([obj]).answer(query) == ([obj] if meets_query(query, obj) else [])
        if is_misspelling(written, meant):
            assert all(meets_query(each, obj) for each in (by_name, by_labels, by_selector))
