/** What the server told the page about the person, and their language. */

export const page = JSON.parse(document.getElementById("page-data").textContent);

export const { gettext, ngettext } = window.django;

/** Fills `%(name)s` placeholders. Numbers are written in the person's locale. */
export function fill(text, values) {
  const written = Object.entries(values).map(([name, value]) => [
    name,
    typeof value === "number" ? value.toLocaleString() : value,
  ]);
  return window.django.interpolate(text, Object.fromEntries(written), true);
}
