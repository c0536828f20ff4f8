/** The menu that downloads every row of a turn's result. */

import { API } from "./api.js";
import { h, icon } from "./dom.js";
import { gettext } from "./page.js";

const FORMATS = [
  ["xlsx", gettext("Excel (.xlsx)")],
  ["csv", "CSV"],
  ["json", "JSON"],
];

export function downloadMenu(turnId) {
  // In a tab of its own, which closes when the file starts and otherwise shows why it did not.
  const link = ([ending, label]) => {
    const href = `${API}/turns/${turnId}/export.${ending}`;
    return h("a", { href, download: true, onclick: () => menu.removeAttribute("open") }, label);
  };
  const note = gettext("Every row, up to a million, read afresh from the database.");
  const menu = h(
    "details.menu.downloads",
    {},
    h("summary.text-button", {}, icon("download"), gettext("Download")),
    h("div.menu-items", {}, FORMATS.map(link), h("p.muted", {}, note)),
  );
  return menu;
}

export function closeMenusOnLeaving() {
  const close = (inside) => {
    for (const menu of document.querySelectorAll(".menu[open]")) {
      if (!menu.contains(inside)) menu.removeAttribute("open");
    }
  };
  document.addEventListener("click", (event) => close(event.target));
  document.addEventListener("focusin", (event) => close(event.target));
  document.addEventListener("keydown", (event) => event.key === "Escape" && close(null));
}
