/** The menu that downloads every row of a turn's result. */

import { API, send } from "./api.js";
import { h, icon, saveFile } from "./dom.js";
import { toast } from "./notices.js";
import { gettext } from "./page.js";

const FORMATS = [
  ["xlsx", gettext("Excel (.xlsx)")],
  ["csv", "CSV"],
  ["json", "JSON"],
];

/** Fetched, not linked to: a browser would hide the reason for a refusal. */
async function download(turnId, ending) {
  const response = await send(`${API}/turns/${turnId}/export.${ending}`);
  const file = await response.blob().catch(() => {
    throw new Error(gettext("The download broke off, so nothing was saved. Please try again."));
  });
  const name = /filename="([^"]+)"/.exec(response.headers.get("Content-Disposition"))?.[1];
  const url = URL.createObjectURL(file);
  saveFile(url, name ?? `mango.${ending}`);
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

export function downloadMenu(turnId) {
  const label = h("span", {}, gettext("Download"));
  const summary = h("summary.text-button", {}, icon("download"), label);
  const choice = ([ending, name]) => {
    const onclick = async () => {
      menu.open = false;
      summary.focus();
      label.textContent = gettext("Downloading…");
      await download(turnId, ending).catch((error) => toast(error.message));
      label.textContent = gettext("Download");
    };
    return h("button", { type: "button", onclick }, name);
  };
  const note = h("p.muted", {}, gettext("Every row, up to a million, not only those shown."));
  const items = h("div.menu-items", {}, FORMATS.map(choice), note);
  const menu = h("details.menu.downloads", {}, summary, items);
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
