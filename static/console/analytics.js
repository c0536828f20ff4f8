// Draws the analytics charts, and a table of each. Every point leads to its rows.

const specs = JSON.parse(document.querySelector("#charts").textContent);
const STYLES = {
  count: {},
  percent: { style: "percent" },
  seconds: { style: "unit", unit: "second", unitDisplay: "narrow", maximumFractionDigits: 2 },
  dollars: { style: "currency", currency: "USD", maximumFractionDigits: 3 },
};
let drawn = [];

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
const rowsOf = (spec, series, index) => `${spec.links[index]}&${series.rows}`;

function formatter(unit, options = {}) {
  return new Intl.NumberFormat(document.documentElement.lang, { ...STYLES[unit], ...options })
    .format;
}

function scales(spec) {
  const stacked = spec.kind === "bar";
  const counts = spec.unit === "count";
  const short = formatter(spec.unit, counts ? { notation: "compact" } : {});
  const color = colour("--quiet");
  return {
    x: { stacked, grid: { display: false }, ticks: { color, maxRotation: 0, maxTicksLimit: 7 } },
    y: {
      stacked,
      beginAtZero: true,
      max: spec.unit === "percent" ? 1 : undefined,
      border: { display: false },
      grid: { color: colour("--line") },
      ticks: {
        color,
        maxTicksLimit: 6,
        precision: counts ? 0 : undefined,
        callback: (v) => short(v),
      },
    },
  };
}

function draw(canvas) {
  const spec = specs[canvas.dataset.chart];
  const format = formatter(spec.unit);
  const pointAt = (event, chart) =>
    chart.getElementsAtEventForMode(event, "nearest", { intersect: true }, false)[0];
  const datasets = spec.series.map((series) => ({
    label: series.label,
    data: series.values,
    backgroundColor: colour(`--series-${series.colour}`),
    borderColor: colour(`--series-${series.colour}`),
    borderWidth: spec.kind === "line" ? 2 : 0,
    clip: false,
    maxBarThickness: 36,
    pointRadius: 2,
    pointHitRadius: 10,
  }));
  const labels = { color: colour("--quiet"), boxWidth: 10, boxHeight: 10 };
  return new window.Chart(canvas, {
    type: spec.kind,
    data: { labels: spec.labels, datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      scales: scales(spec),
      plugins: {
        legend: { position: "bottom", labels },
        tooltip: {
          filter: (item) => item.raw !== null,
          callbacks: { label: (item) => ` ${item.dataset.label}: ${format(item.raw)}` },
        },
      },
      onHover: (event, _, chart) => (canvas.style.cursor = pointAt(event, chart) ? "pointer" : ""),
      onClick(event, _, chart) {
        const point = pointAt(event, chart);
        if (point) location.assign(rowsOf(spec, spec.series[point.datasetIndex], point.index));
      },
    },
  });
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function tableOf(spec) {
  const format = formatter(spec.unit);
  const number = { className: "number" };
  const heads = spec.series.map((series) => element("th", number, series.label));
  const rows = spec.labels.map((label, index) => {
    const cells = spec.series.map((series) => {
      const value = series.values[index];
      const link = { className: "link", href: rowsOf(spec, series, index) };
      return element("td", number, element("a", link, value === null ? "–" : format(value)));
    });
    return element("tr", {}, element("th", { scope: "row" }, label), ...cells);
  });
  const head = element("thead", {}, element("tr", {}, element("td", {}), ...heads));
  return element(
    "div",
    { className: "result" },
    element("table", {}, head, element("tbody", {}, ...rows)),
  );
}

function drawAll() {
  for (const chart of drawn) chart.destroy();
  drawn = canvases.map(draw);
}

const canvases = [...document.querySelectorAll("canvas[data-chart]")];
for (const canvas of canvases) {
  canvas.closest(".panel").querySelector("details").append(tableOf(specs[canvas.dataset.chart]));
}
window.Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
drawAll();
// The admin changes between light and dark by a class on the root.
new MutationObserver(drawAll).observe(document.documentElement, { attributeFilter: ["class"] });
