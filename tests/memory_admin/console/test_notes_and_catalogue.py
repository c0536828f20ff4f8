from dataclasses import replace

from agent.sources.profiles import store_profiles
from agent.sources.runtime import forget_runtime, runtime_for
from memory_admin.models import CatalogueEntry, Note
from tests.memory_admin.console.shop import CONSOLE, note, press_undo, status_of, words

NOTES = f"{CONSOLE}note/"
ORDERS = f"{CONSOLE}catalogueentry/in/shop/orders/"


def described(client, **edits):
    """Submits the page as a browser would. Each edit is a path's description and synonyms."""
    page = client.get(ORDERS).context
    data = {}
    for row in (page["own"], *page["rows"]):
        for place, name in enumerate(("description", "synonyms")):
            field = row.form[name]
            data[field.html_initial_name] = data[field.html_name] = field.value() or ""
            if edit := edits.get(row.path or "orders"):
                data[field.html_name] = edit[place]
    return data


def test_a_note_is_created_edited_found_and_the_edit_undone(source, chief):
    written = {"source": "shop", "text": "Big means over 40.", "terms": "big\r\nlarge"}
    chief.post(f"{NOTES}add/", written)
    row = Note.objects.get()
    assert (row.status, row.terms) == ("verified", "big\nlarge")

    edited = {**written, "text": "Big means over 80."}
    response = chief.post(f"{NOTES}{row.pk}/change/", edited, follow=True)
    assert list(chief.get(NOTES, {"q": "80"}).context["cl"].result_list) == [row]

    press_undo(chief, response)
    assert Note.objects.get().text == "Big means over 40."


def test_notes_are_approved_and_retired_singly_or_from_the_list(source, chief):
    first, second = (note(source, text, status="pending") for text in ("One fact.", "Another."))

    chief.post(f"{NOTES}{first.pk}/change/", {"text": "One fact.", "decision": "approve"})
    chief.post(NOTES, {"action": "approve", "_selected_action": [second.pk]})
    assert (status_of(first), status_of(second)) == ("verified", "verified")

    chief.post(f"{NOTES}{first.pk}/change/", {"text": "One fact.", "decision": "retire"})
    chief.post(NOTES, {"action": "retire", "_selected_action": [second.pk]})
    assert (status_of(first), status_of(second)) == ("retired", "retired")


def test_a_refused_note_keeps_its_text(source, chief):
    response = chief.post(f"{NOTES}add/", {"source": "shop", "text": "Net.", "field": "total"})

    assert "Say which collection" in words(response)
    assert response.context["form"]["text"].value() == "Net."
    assert not Note.objects.exists()


def test_only_what_was_edited_is_described(source, chief):
    opened_earlier = described(chief, total=("Net of tax.", "amount, value"))
    chief.post(ORDERS, described(chief, orders=("One per purchase.", "sales")))

    chief.post(ORDERS, opened_earlier)

    assert set(CatalogueEntry.objects.values_list("path", "description", "synonyms")) == {
        ("", "One per purchase.", "sales"),
        ("total", "Net of tax.", "amount\nvalue"),
    }
    listing = words(chief.get(f"{CONSOLE}catalogueentry/", {"q": "tot"}))
    assert "One per purchase." in listing
    assert "salaries" not in listing
    entry = CatalogueEntry.objects.get(path="total")
    press_undo(chief, chief.get(f"{CONSOLE}catalogueentry/{entry.pk}/history/"))
    assert CatalogueEntry.objects.get(path="total").description == ""


def test_a_field_that_the_last_sample_missed_is_marked(source, chief):
    assert "Not recently seen" not in words(chief.get(ORDERS))
    profile = runtime_for(source).profiles.get("orders").profile
    gone = replace(profile.fields[-1], segments=("coupon",), recently_seen=False)
    store_profiles(source.pk, [replace(profile, fields=(*profile.fields, gone))])
    forget_runtime(source.pk)

    assert words(chief.get(ORDERS)).count("Not recently seen") == 1
