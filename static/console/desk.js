// The review screen: trial runs, selection and keys.

const desk = document.querySelector("#desk");
const entries = [...document.querySelectorAll(".queue-list a")];
const boxes = [...document.querySelectorAll(".queue-list input")];
const opened = entries.find((entry) => entry.hasAttribute("aria-current"));
const SELECTION = "mango-review-selection";
let running;
let edited = false;

async function runTrial() {
  const output = document.querySelector("#trial");
  running?.abort();
  running = new AbortController();
  output.setAttribute("aria-busy", "true");
  try {
    const options = { method: "POST", body: new FormData(desk), signal: running.signal };
    const response = await fetch(desk.dataset.trial, options);
    if (!response.ok || response.redirected) throw new Error(response.statusText);
    // The server's template has escaped every value in it.
    const reply = new DOMParser().parseFromString(await response.text(), "text/html");
    output.replaceChildren(...reply.querySelector("#trial").childNodes);
    const [slots, fresh] = [document, reply].map((page) => page.querySelector("#slots"));
    if (slots.dataset.found !== fresh.dataset.found) slots.replaceWith(fresh);
  } catch (error) {
    if (error.name === "AbortError") return;
    output.textContent = "The trial could not run. Check that you are signed in, and try again.";
  }
  output.removeAttribute("aria-busy");
}

function rememberSelection() {
  const ticked = boxes.filter((box) => box.checked).map((box) => box.value);
  sessionStorage.setItem(SELECTION, ticked.join(" "));
}

function prepareQueue() {
  // Moving to another question loads a page, and the ticks must outlast that.
  const ticked = (sessionStorage.getItem(SELECTION) ?? "").split(" ");
  for (const box of boxes) box.checked = ticked.includes(box.value);
  const queue = document.querySelector("#queue");
  queue.addEventListener("change", ({ target }) => {
    if (target.id === "select-all") for (const box of boxes) box.checked = target.checked;
    rememberSelection();
  });
  queue.addEventListener("submit", () => sessionStorage.removeItem(SELECTION));
  const list = queue.querySelector(".queue-list");
  if (opened) list.scrollTop = opened.parentElement.offsetTop - list.clientHeight / 2;
}

function prepareDesk() {
  document.querySelector("#run-trial").addEventListener("click", runTrial);
  desk.addEventListener("input", () => (edited = true));
  desk.addEventListener("submit", () => (edited = false));
  for (const name of ["question", "query"])
    desk.elements[name].addEventListener("change", runTrial);
  addEventListener("beforeunload", (event) => edited && event.preventDefault());
  if (desk.elements.query.value.trim()) runTrial();
}

const moves = {
  j: () => entries[entries.indexOf(opened) + 1]?.click(),
  k: () => entries[entries.indexOf(opened) - 1]?.click(),
  x: () => opened?.parentElement.querySelector("input")?.click(),
  e: () => desk?.elements.query.focus(),
};

document.addEventListener("keydown", (event) => {
  if (event.target.matches("textarea, select, input:not([type=checkbox])")) {
    if (event.key === "Escape") event.target.blur();
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && desk) runTrial();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  // Shift decides, so that Caps Lock cannot turn one verdict into many.
  const key = event.shiftKey ? event.key.toUpperCase() : event.key.toLowerCase();
  const button = [...document.querySelectorAll("[data-key]")].find((b) => b.dataset.key === key);
  if (!button && !Object.hasOwn(moves, key)) return;
  event.preventDefault();
  if (button) button.click();
  else moves[key]();
});

if (document.querySelector("#queue")) prepareQueue();
if (desk) prepareDesk();
