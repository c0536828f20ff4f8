/** What the page says outside the conversation: toasts, dialogs and screen reader announcements. */

import { button, byId, debounced, h, iconButton } from "./dom.js";
import { gettext } from "./page.js";

const clearToast = debounced(() => byId("toast").replaceChildren(), 7000);

export function toast(text) {
  byId("toast").textContent = text;
  clearToast();
}

export function announce(text) {
  byId("announcer").textContent = text;
}

export function openDialog(title, ...content) {
  const close = iconButton("close", gettext("Close"), () => dialog.close());
  const dialog = h(
    "dialog.dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    h("div.dialog-head", {}, h("h2", {}, title), close),
    h("div.dialog-body.stack", {}, content),
  );
  // A stray click must not throw away what was typed.
  if (!dialog.querySelector("form")) dialog.setAttribute("closedby", "any");
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** A form in a dialog. It stays open, with the reason, if `submit` fails. */
export function openForm(title, fields, label, submit) {
  const problem = h("p.notice.notice-error", { role: "alert", hidden: true });
  const send = h("button.button.button-primary", {}, label);
  const cancel = button("button", () => dialog.close(), gettext("Cancel"));
  const onsubmit = async (event) => {
    event.preventDefault();
    send.disabled = true;
    try {
      await submit();
      dialog.close();
    } catch (error) {
      problem.textContent = error.message;
      problem.hidden = send.disabled = false;
    }
  };
  const form = h("form.stack", { onsubmit }, fields, problem, h("div.row.end", {}, cancel, send));
  const dialog = openDialog(title, form);
  (form.querySelector("input, textarea") ?? cancel).focus();
  return dialog;
}

export async function copy(text) {
  if (navigator.clipboard) {
    try {
      await navigator.clipboard.writeText(text);
      return toast(gettext("Copied."));
    } catch {
      // Refused by the browser, so it is offered for copying by hand below.
    }
  }
  const field = h("textarea", { rows: 8, readonly: true, "aria-label": gettext("Text") }, text);
  openDialog(gettext("Copy this text"), field);
  field.select();
}
