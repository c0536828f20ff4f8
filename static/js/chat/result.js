/** The card under an answer: what was read, then a figure or a chart and a table. */

import { chart } from "./chart.js";
import { planChart } from "./chart-plan.js";
import { columnsOf } from "./columns.js";
import { h, warning } from "./dom.js";
import { fill, gettext } from "./page.js";
import { figures, fitsAsFigures, Table } from "./table.js";

function cutNote({ rows, total }) {
  const words = total
    ? gettext("Showing the first %(count)s of %(total)s rows.")
    : gettext("Showing the first %(count)s rows. There are more.");
  const advice = gettext("Sorting and charts cover only these. A download holds the rest.");
  return `${fill(words, { count: rows.length, total })} ${advice}`;
}

function body(result, name) {
  if (!result.rows.length) {
    const advice = gettext("Try a longer period or fewer conditions, or check the spelling.");
    return h("div.no-rows", {}, h("strong", {}, gettext("Nothing matches")), h("p", {}, advice));
  }
  const columns = columnsOf(result);
  if (!columns.length) return h("p.no-rows", {}, gettext("The rows that match have no such field."));
  if (fitsAsFigures(columns)) return figures(columns);
  const planFor = (measure) => planChart(columns, result.query, result.chart, measure);
  const plan = planFor();
  const undrawn = !plan && result.chart && result.chart.type !== "table";
  return [
    plan && chart(plan, planFor, result.chart?.title || name),
    undrawn && warning(gettext("These rows don't fit that chart. Ask for totals by one group.")),
    new Table(columns, name).element,
  ];
}

export function resultCard(result, question) {
  const name = result.reading || question;
  const doubts = [result.truncated && cutNote(result), ...result.warnings].filter(Boolean);
  return h(
    "div.result",
    {},
    h("h3", { dir: "auto" }, result.chart?.title || name),
    doubts.map(warning),
    body(result, name),
  );
}
