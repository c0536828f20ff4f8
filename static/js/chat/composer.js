/** The box in which a question is typed, with verified questions suggested as it grows. */

import { suggestions } from "./api.js";
import { byId, debounced, h, icon, setChildren } from "./dom.js";
import { toast } from "./notices.js";

const SUGGEST_FROM = 3;
const SUGGEST_UP_TO = 120;

export class Composer {
  #field = byId("question");
  #list = byId("completions");
  #offered = [];
  #active = -1;
  #listener;

  /** `listener` has `ask(question)` and `stop()`. */
  constructor(listener) {
    this.#listener = listener;
    const suggest = debounced(() => this.#suggest(), 300);
    this.#field.oninput = () => {
      this.#fit();
      this.#highlight(-1);
      suggest();
    };
    this.#field.onkeydown = (event) => this.#press(event);
    this.#field.onblur = () => this.#offer([]);
    byId("stop").onclick = () => listener.stop().catch((error) => toast(error.message));
    byId("composer").onsubmit = (event) => {
      event.preventDefault();
      this.#send(this.#field.value);
    };
    this.#fit();
  }

  set text(text) {
    this.#field.value = text;
    this.#fit();
  }

  set busy(busy) {
    if (!busy && document.activeElement === byId("stop")) this.focus();
    byId("stop").hidden = !busy;
    byId("send").hidden = busy;
  }

  /** Not on a touch screen, where the keyboard would cover the answer. */
  focus() {
    if (!window.matchMedia("(pointer: coarse)").matches) this.#field.focus();
  }

  #fit() {
    byId("send").disabled = !this.#field.value.trim();
    this.#field.style.height = "auto";
    this.#field.style.height = `${this.#field.scrollHeight}px`;
  }

  async #send(question) {
    if (!question.trim()) return;
    this.text = "";
    this.#offer([]);
    this.focus();
    try {
      await this.#listener.ask(question);
    } catch (error) {
      this.text = [question, this.#field.value].filter(Boolean).join("\n");
      toast(error.message);
    }
  }

  #press(event) {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const count = this.#offered.length;
    if (event.key === "Enter" && !event.shiftKey) {
      this.#send(this.#offered[this.#active] ?? this.#field.value);
    } else if (step && count) {
      this.#highlight((Math.max(this.#active, step > 0 ? -1 : 0) + step + count) % count);
    } else if (event.key === "Escape") {
      this.#offer([]);
    } else {
      return;
    }
    event.preventDefault();
  }

  async #suggest() {
    const text = this.#field.value.trim();
    if (text.length < SUGGEST_FROM || text.length > SUGGEST_UP_TO) return this.#offer([]);
    const found = await suggestions(byId("source").value, text, 4);
    const isCurrent = text === this.#field.value.trim() && document.activeElement === this.#field;
    if (isCurrent) this.#offer(found.filter((question) => question !== text));
  }

  #offer(questions) {
    this.#offered = questions;
    const option = (question, index) => {
      // Before the field loses the focus, which closes the list.
      const onmousedown = (event) => {
        event.preventDefault();
        this.#send(question);
      };
      const attributes = { id: `completion-${index}`, role: "option", onmousedown };
      return h("li", attributes, icon("verified"), question);
    };
    setChildren(this.#list, questions.map(option));
    this.#list.hidden = questions.length === 0;
    this.#highlight(-1);
  }

  #highlight(active) {
    this.#active = active;
    for (const [index, option] of [...this.#list.children].entries()) {
      option.setAttribute("aria-selected", index === active);
    }
    if (active < 0) this.#field.removeAttribute("aria-activedescendant");
    else this.#field.setAttribute("aria-activedescendant", `completion-${active}`);
  }
}
