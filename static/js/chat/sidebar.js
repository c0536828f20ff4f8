/** The list of conversations: searched, renamed and deleted, and the same in every tab. */

import { api } from "./api.js";
import { button, byId, debounced, h, iconButton, setChildren } from "./dom.js";
import { openForm } from "./notices.js";
import { fill, gettext } from "./page.js";
import { writeDate } from "./values.js";

const DAY = 86_400_000;

function ageOf(time) {
  if (writeDate(time, "day") === writeDate(Date.now(), "day")) return gettext("Today");
  return Date.now() - Date.parse(time) < 7 * DAY ? gettext("This past week") : gettext("Earlier");
}

export class Sidebar {
  #list = byId("conversations");
  #otherTabs = new BroadcastChannel("mango-conversations");
  #found = [];
  #loads = 0;
  #currentId = null;
  #listener;

  /** `listener` has `open(id)`, `renamed(id, title)` and `deleted(id)`. */
  constructor(listener) {
    this.#listener = listener;
    this.#otherTabs.onmessage = () => this.load();
    byId("search").oninput = debounced(() => this.load(), 250);
    byId("new-conversation").onclick = (event) => this.#follow(event, null);
    byId("toggle-sidebar").onclick = () => this.#slide(!byId("stage").inert);
    byId("main").addEventListener(
      "click",
      ({ target }) => target.id === "main" && this.#slide(false),
    );
    byId("sidebar").addEventListener(
      "keydown",
      ({ key }) => key === "Escape" && this.#slide(false),
    );
    window.matchMedia("(width > 56rem)").onchange = () => this.#slide(false);
    this.load();
  }

  changed() {
    this.#otherTabs.postMessage("changed");
    this.load();
  }

  mark(id) {
    this.#currentId = id;
    for (const link of this.#list.querySelectorAll("a")) {
      link.ariaCurrent = link.pathname === `/c/${id}` ? "page" : null;
    }
  }

  /** `next` is the address of a further page, to be added to the list. */
  async load(next) {
    const search = byId("search").value.trim();
    const parameters = next ? new URL(next).searchParams : new URLSearchParams({ search });
    const load = ++this.#loads;
    const reply = await api("GET", `conversations?${parameters}`).catch((error) => ({ error }));
    if (load !== this.#loads) return;
    if (reply.error) {
      const retry = button("text-button", () => this.load(), gettext("Try again"));
      return setChildren(this.#list, h("p.muted", {}, reply.error.message), retry);
    }
    this.#found = [...(next ? this.#found : []), ...reply.results];
    const nothing = search
      ? gettext("No conversation matches. Try fewer words.")
      : gettext("Your conversations will be listed here.");
    setChildren(
      this.#list,
      this.#found.length ? this.#groups() : h("p.muted", {}, nothing),
      reply.next && button("text-button", () => this.load(reply.next), gettext("Show older ones")),
    );
    this.mark(this.#currentId);
  }

  #groups() {
    const groups = Map.groupBy(this.#found, (found) => ageOf(found.updated_at));
    return [...groups].map(([age, members]) => [
      h("p.age", {}, age),
      h("ul", { "aria-label": age }, members.map(this.#item, this)),
    ]);
  }

  #item({ session_id: id, title }) {
    const onclick = (event) => this.#follow(event, id);
    return h(
      "li",
      {},
      h("a", { href: `/c/${id}`, title, dir: "auto", onclick }, title),
      iconButton("edit", fill(gettext("Rename “%(title)s”"), { title }), () =>
        this.#rename(id, title),
      ),
      iconButton("delete", fill(gettext("Delete “%(title)s”"), { title }), () =>
        this.#delete(id, title),
      ),
    );
  }

  #follow(event, id) {
    if (event.metaKey || event.ctrlKey || event.shiftKey) return;
    event.preventDefault();
    this.#slide(false);
    this.#listener.open(id);
  }

  /** On a narrow screen the sidebar is a drawer. */
  #slide(open) {
    if (byId("stage").inert === open) return;
    byId("stage").inert = open;
    byId("main").classList.toggle("drawer-open", open);
    byId("toggle-sidebar").setAttribute("aria-expanded", open);
    byId(open ? "new-conversation" : "toggle-sidebar").focus();
  }

  #rename(id, title) {
    const field = h("input", { value: title, required: true, maxlength: 200 });
    const label = h("label.field", {}, gettext("Title"), field);
    openForm(gettext("Rename the conversation"), label, gettext("Rename"), async () => {
      const renamed = await api("PATCH", `conversations/${id}`, { title: field.value });
      this.#listener.renamed(id, renamed.title);
      this.changed();
    });
    field.select();
  }

  #delete(id, title) {
    const words = gettext("“%(title)s” and its answers will be gone for good.");
    const question = h("p", {}, fill(words, { title }));
    openForm(gettext("Delete the conversation?"), question, gettext("Delete"), async () => {
      await api("DELETE", `conversations/${id}`);
      this.#listener.deleted(id);
      this.changed();
    });
  }
}
