// Keeps a page current while it shows a job that has not ended.

const EVERY_MS = 1500;
const live = (page) => [...page.querySelectorAll("[data-job-live]")];

let edited = false;
document.addEventListener("input", () => (edited = true));

async function look() {
  const response = await fetch(location.href).catch(() => null);
  if (response?.redirected) return;
  if (response?.ok) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const [shown, fresh] = [live(document), live(page)];
    if (shown.length !== fresh.length) {
      // Reloading would lose what has been typed into a form.
      if (!edited) return location.reload();
      const [state, ended] = [document, page].map((one) => one.getElementById("job-state"));
      return ended ? state?.replaceWith(ended) : state?.remove();
    }
    for (const [at, element] of shown.entries()) element.replaceChildren(...fresh[at].childNodes);
  }
  setTimeout(look, EVERY_MS);
}

if (live(document).length) setTimeout(look, EVERY_MS);
