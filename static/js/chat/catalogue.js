/** "What can I ask?": the data that this person may see, in plain words. */

import { api, suggestions } from "./api.js";
import { readable } from "./columns.js";
import { button, h, setChildren } from "./dom.js";
import { openDialog } from "./notices.js";
import { fill, gettext, ngettext } from "./page.js";

const SHOWN_AT_ONCE = 60;

const KINDS = {
  string: gettext("text"),
  int: gettext("number"),
  long: gettext("number"),
  double: gettext("number"),
  decimal: gettext("number"),
  date: gettext("date"),
  bool: gettext("yes or no"),
  array: gettext("list"),
  objectId: gettext("identifier"),
};

const labelOf = (path) => path.replaceAll("[]", "").split(".").map(readable).join(" › ");
const kindOf = ({ types }) => types.map((type) => KINDS[type]).find(Boolean);

function fieldItem(field) {
  const kind = field.references
    ? fill(gettext("links to %(name)s"), { name: readable(field.references) })
    : kindOf(field);
  const note = [kind, field.description].filter(Boolean).join(" · ");
  return h("li", {}, labelOf(field.path), " ", h("span.muted", {}, note));
}

function collectionItem({ name, description, documents: count, fields }, open) {
  const size =
    count !== null && fill(ngettext("%(count)s record", "%(count)s records", count), { count });
  const shown = fields.filter((field) => field.path !== "_id" && kindOf(field));
  return h(
    "details.collection",
    { open },
    h("summary", {}, h("strong", {}, readable(name)), " ", h("span.muted", {}, size)),
    description && h("p", {}, description),
    h("ul", {}, shown.map(fieldItem)),
  );
}

function browser(collections) {
  const list = h("div");
  const draw = () => {
    const typed = search.value.trim().toLowerCase();
    const holds = (name, description) =>
      `${labelOf(name)} ${description}`.toLowerCase().includes(typed);
    const narrowed = collections.flatMap((collection) => {
      if (holds(collection.name, collection.description)) return [collection];
      const fields = collection.fields.filter((field) => holds(field.path, field.description));
      return fields.length ? [{ ...collection, fields }] : [];
    });
    const shown = narrowed.slice(0, SHOWN_AT_ONCE);
    setChildren(
      list,
      shown.map((collection) => collectionItem(collection, Boolean(typed) || shown.length === 1)),
      !shown.length && h("p.muted", {}, gettext("Nothing that you may see has that name.")),
      shown.length < narrowed.length && h("p.muted", {}, gettext("Search to find the rest.")),
    );
  };
  const label = gettext("Search the data");
  const search = h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    oninput: draw,
  });
  draw();
  return [h("h3", {}, gettext("The data that you may see")), search, list];
}

export async function showCatalogue(source, ask) {
  const content = h("div.stack", {}, h("p.muted", {}, gettext("Reading the data…")));
  const dialog = openDialog(gettext("What can I ask?"), content);
  const choice = (question) => {
    const choose = () => {
      dialog.close();
      ask(question);
    };
    return button("choice", choose, question);
  };
  try {
    const [{ collections }, questions] = await Promise.all([
      api("GET", `sources/${encodeURIComponent(source)}/schema`),
      suggestions(source, "", 30),
    ]);
    const verified = [
      h("h3", {}, gettext("Verified questions")),
      h("div.choices", {}, questions.map(choice)),
    ];
    const nothing = gettext("This source has no data that you may see. Ask an administrator.");
    const data = collections.length ? browser(collections) : h("p", {}, nothing);
    setChildren(content, data, questions.length > 0 && verified);
  } catch (error) {
    setChildren(content, h("p.notice.notice-error", {}, error.message));
  }
}
