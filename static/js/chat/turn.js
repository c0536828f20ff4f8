/** One question with its answer. Each part is drawn again only when what it shows has changed. */

import { approvalCard } from "./approval.js";
import { columnsOf } from "./columns.js";
import { button, h, icon, iconButton, setChildren, warning } from "./dom.js";
import { downloadMenu } from "./downloads.js";
import { Feedback } from "./feedback.js";
import { markdown, markFigures, splitChoices } from "./markdown.js";
import { copy, openForm, toast } from "./notices.js";
import { fill, gettext, page } from "./page.js";
import { resultCard } from "./result.js";
import { asText } from "./table.js";
import { byline, explanation, verdictNotice } from "./trust.js";
import { isLive } from "./turn-state.js";

const PARTS = [
  "progress",
  "byline",
  "text",
  "result",
  "approval",
  "ending",
  "verdict",
  "actions",
  "how",
];

export class TurnView {
  #parts = Object.fromEntries(PARTS.map((name) => [name, h(`div.part.part-${name}`)]));
  #drawn = {};
  #feedback = new Feedback(({ feedback, verdict }) => this.update({ feedback, verdict }));
  #conversation;

  constructor(turn, conversation) {
    this.turn = turn;
    this.#conversation = conversation;
    const edit = iconButton("edit", gettext("Edit and resend"), () => this.#editQuestion());
    const question = h("div.question", {}, edit, h("h2", { dir: "auto" }, turn.question));
    this.element = h("article.turn", {}, question, h("div.answer", {}, Object.values(this.#parts)));
    this.update({});
  }

  update(changes) {
    const turn = Object.assign(this.turn, changes);
    const { status, answer, result, approval, verdict, withheld, progress } = turn;
    const answered = status === "answered" && !withheld;
    const speaks = !withheld && ["running", "answered", "declined"].includes(status);
    const waits = status === "awaiting_approval" && approval;
    const decide = (type, more) => this.#conversation.decide(turn, type, more);
    const run = (query) => this.#conversation.runQuery(query);
    this.element.dataset.status = status;
    this.#draw("progress", status === "running" && !answer && [progress], () => steps(progress));
    this.#draw("byline", answered && [Boolean(verdict)], () => byline(turn));
    this.#draw("text", speaks && answer && [answer, status], () => this.#text());
    this.#draw("result", !withheld && result && this.#resultKey(), () =>
      resultCard(result, turn.question),
    );
    this.#draw("approval", waits && approval.approval_id, () => approvalCard(approval, decide));
    this.#draw("ending", !isLive(turn) && !answered && [status, withheld], () => this.#ending());
    this.#draw("verdict", verdict, () => verdictNotice(verdict));
    this.#draw("actions", speaks && !isLive(turn), () => this.#actions());
    this.#draw("how", speaks && !isLive(turn), () => explanation(turn, run));
    this.#feedback.show(turn);
  }

  /** A falsy `state` empties the part. */
  #draw(name, state, build) {
    const key = JSON.stringify(state || null);
    if (key === this.#drawn[name]) return;
    this.#drawn[name] = key;
    setChildren(this.#parts[name], state && build());
  }

  #resultKey() {
    const { query, reading, chart, rows } = this.turn.result;
    return [query, reading, chart, rows.length];
  }

  #ask(question, options) {
    this.#conversation.ask(question, options).catch((error) => toast(error.message));
  }

  #choices(questions, label) {
    const choice = (text) => button("choice", () => this.#ask(text), text);
    const attributes = { role: "group", "aria-label": label };
    return questions.length > 0 && h("div.choices", attributes, questions.map(choice));
  }

  #text() {
    const { answer, answered_by: by, details } = this.turn;
    const { text, choices } = by === "model" ? splitChoices(answer) : { text: answer, choices: [] };
    const prose = markdown(text);
    markFigures(prose, details?.unchecked_figures ?? []);
    const note = gettext(
      "Highlighted figures are not in the result. They are the model's own arithmetic, so check them before you quote them.",
    );
    return [
      prose,
      prose.querySelector("mark") && h("p.muted.small", {}, note),
      this.#choices(choices, gettext("Choices")),
    ];
  }

  #ending() {
    const { status, withheld, answer, error, details, question } = this.turn;
    const again = (label) =>
      button("button.button-small", () => this.#ask(question), icon("refresh"), label);
    if (withheld) return [warning(error?.message ?? answer), again(gettext("Ask again"))];
    if (status === "cancelled") {
      const words = answer || gettext("Stopped.");
      return [h("p.muted", {}, words), again(gettext("Ask again"))];
    }
    if (status === "declined") {
      const offered = details?.suggestions ?? [];
      const label = gettext("You could ask:");
      const browse = () => this.#conversation.showCatalogue();
      return offered.length
        ? [h("p.muted.small", {}, label), this.#choices(offered, label)]
        : button("button.button-small", browse, icon("data"), gettext("See what you can ask"));
    }
    const id = error?.request_id;
    const reference = gettext(
      "If it keeps happening, give your administrator this reference: %(id)s",
    );
    const notice = h(
      "div.notice.notice-error.failure",
      {},
      h("strong", {}, gettext("There is no answer")),
      h("p", {}, error?.message ?? answer),
      id && h("p.reference", {}, fill(reference, { id })),
    );
    return [notice, again(gettext("Try again"))];
  }

  #actions() {
    const { answered_by: by, result, question, turn_id: id } = this.turn;
    const hasQuery = Boolean(result?.query?.collection);
    const refresh = () =>
      this.#conversation.refresh(this.turn).catch((error) => toast(error.message));
    const askModel = () => this.#ask(question, { instant: false });
    const isInstant = by === "verified" || by === "reader";
    return [
      iconButton("copy", gettext("Copy the answer"), () => this.#copy()),
      hasQuery && result.rows.length > 0 && page.mayExport && downloadMenu(id),
      hasQuery &&
        button("text-button", refresh, icon("refresh"), gettext("Refresh with today's data")),
      page.hasModel &&
        (isInstant || by === "model") &&
        button(
          "text-button",
          askModel,
          icon("model"),
          isInstant ? gettext("Ask the model instead") : gettext("Try again"),
        ),
      this.#feedback.element,
    ];
  }

  #copy() {
    const { result } = this.turn;
    // biome-ignore lint/performance/useDomNodeTextContent: its line breaks are wanted.
    const words = this.#parts.text.querySelector(".prose")?.innerText;
    const table = result?.rows.length > 0 && asText(columnsOf(result));
    const cut = result?.truncated && gettext("These are only the first rows.");
    copy([words, table, cut].filter(Boolean).join("\n\n"));
  }

  #editQuestion() {
    const attributes = { rows: 3, required: true, maxlength: page.maxQuestionLength, dir: "auto" };
    const field = h("textarea", attributes, this.turn.question);
    const label = h("label.field", {}, gettext("Question"), field);
    const send = () => this.#conversation.ask(field.value);
    openForm(gettext("Edit and resend"), label, gettext("Send"), send);
  }
}

function steps(progress = []) {
  const isWorking = progress.length > 0 && progress.at(-1).succeeded === undefined;
  const shown = isWorking ? progress : [...progress, { text: gettext("Thinking…") }];
  const mark = (succeeded) => {
    if (succeeded === undefined) return h("span.spinner");
    return icon(succeeded ? "check" : "refresh");
  };
  const line = ({ text, succeeded }) =>
    h("li", {}, mark(succeeded), text, succeeded === false && ` ${gettext("That didn't work.")}`);
  return h("ul.progress", {}, shown.map(line));
}
