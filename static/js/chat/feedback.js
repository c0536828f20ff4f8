/** Thumbs, which take one click, and the form behind "Ask a steward to check". */

import { api } from "./api.js";
import { button, h, iconButton } from "./dom.js";
import { openForm, toast } from "./notices.js";
import { gettext, page } from "./page.js";

export class Feedback {
  #thumbs = {
    up: iconButton("up", gettext("Good answer"), () => this.#rate("up")),
    down: iconButton("down", gettext("Wrong answer"), () => this.#rate("down")),
  };
  #more = button("text-button", () => this.#openForm());
  #turn;
  #changed;

  /** `changed(turn)` gets the turn as it is stored after each change. */
  constructor(changed) {
    this.#changed = changed;
    this.element = h("span.feedback", {}, this.#thumbs.up, this.#thumbs.down, this.#more);
  }

  show(turn) {
    this.#turn = turn;
    const { rating, ask_steward: asked } = turn.feedback ?? {};
    for (const [name, thumb] of Object.entries(this.#thumbs)) {
      thumb.setAttribute("aria-pressed", name === rating);
    }
    if (asked && !turn.verdict) this.#more.textContent = gettext("Waiting for a steward");
    else if (rating === "down") this.#more.textContent = gettext("Say what was wrong");
    else this.#more.textContent = gettext("Ask a steward to check");
  }

  async #send(body) {
    this.#changed(await api("POST", `turns/${this.#turn.turn_id}/feedback`, body));
  }

  async #rate(name) {
    const rating = this.#turn.feedback?.rating === name ? "" : name;
    try {
      await this.#send({ rating });
      if (rating) toast(gettext("Thank you. Stewards use this to improve answers."));
    } catch (error) {
      toast(error.message);
    }
  }

  #openForm() {
    const given = this.#turn.feedback?.comment;
    const comment = h("textarea", { rows: 4, maxlength: page.maxCommentLength }, given);
    const check = h("input", { type: "checkbox", checked: true });
    const fields = [
      h("label.field", {}, gettext("What looks wrong, or what should be checked?"), comment),
      h("label.row", {}, check, gettext("Ask a steward to check this answer")),
      h(
        "p.muted.small",
        {},
        gettext(
          "A steward looks after your data's definitions. Their verdict will appear under the answer.",
        ),
      ),
    ];
    openForm(gettext("Feedback"), fields, gettext("Send"), () =>
      this.#send({ comment: comment.value, ask_steward: check.checked }),
    );
  }
}
