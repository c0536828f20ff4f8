/** The card on which a staged query is run, edited or rejected. */

import { button, h } from "./dom.js";
import { toast } from "./notices.js";
import { fill, gettext, page } from "./page.js";
import { editQuery, queryBlock, stepList } from "./query.js";
import { writeDate } from "./values.js";

/** `decide(type, more)` sends the decision. */
export function approvalCard(approval, decide) {
  const { approval_id, reason, steps, tool_args: query } = approval;
  const choose = (type) => async () => {
    choices.disabled = true;
    await decide(type, { approval_id }).catch((error) => toast(error.message));
    choices.disabled = false;
  };
  const edit = () => editQuery(query, (tool_args) => decide("approve", { approval_id, tool_args }));
  const choices = h(
    "fieldset.row",
    {},
    button("button.button-primary", choose("approve"), gettext("Run it")),
    page.mayRunQueries && button("button", edit, gettext("Edit")),
    button("button", choose("reject"), gettext("Reject")),
  );
  const until = writeDate(approval.expires_at);
  return h(
    "div.approval.stack",
    {},
    h("h3", {}, gettext("Run this query?")),
    h("p.muted", {}, reason),
    steps.length ? stepList(steps) : h("p", {}, approval.tool_name),
    h("details", {}, h("summary", {}, gettext("The query itself")), queryBlock(query)),
    choices,
    h("p.muted.small", {}, fill(gettext("It waits until %(until)s."), { until })),
  );
}
