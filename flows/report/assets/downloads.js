// Files that the page makes: a table as CSV, and a chart as SVG with its data inside.

const SVG_WIDTH = 900;

function save(title, ending, blob) {
  const name =
    title
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu)
      ?.join("-")
      .slice(0, 80) ?? "download";
  const href = URL.createObjectURL(blob);
  element("a", { href, download: `${name}.${ending}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
function csvCell(value) {
  if (typeof value !== "string") return String(value ?? "");
  const text = value.replace(/[\x00-\x09\x0b-\x1f\ufffe\uffff]/g, " ");
  const isFormula = /^\s*[=+\-@＝＋－＠]/.test(text) && !/^-\d+$/.test(text);
  return `"${isFormula ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

function csv(rows) {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const cell = (value) => csvCell(Array.isArray(value) ? value.join(", ") : value);
  return [columns.join(","), ...rows.map((row) => columns.map((name) => cell(row[name])).join(",")), ""].join(
    "\n",
  );
}

const dataButton = (title, rows) =>
  button("CSV", () => save(title, "csv", new Blob([csv(rows)], { type: "text/csv" })), {
    "aria-label": `Download the data as CSV: ${title}`,
  });

// For print: light whatever the theme, and with its legend inside.
async function saveChart(spec) {
  const { data, layout } = figure(spec, THEMES.light, false);
  const legend = (spec.legend ?? []).map(([name, color]) => ({
    name: literal(name),
    x: [null],
    y: [null],
    mode: "markers",
    marker: { color, size: 10 },
  }));
  const drawn = {
    data: [...data.map((trace) => ({ ...trace, showlegend: false })), ...legend],
    layout: { ...layout, showlegend: legend.length > 0, legend: { traceorder: "normal" } },
  };
  const height = Math.max(spec.height, 20 * legend.length) + 40;
  const url = await Plotly.toImage(drawn, { format: "svg", width: SVG_WIDTH, height });
  const svg = new DOMParser().parseFromString(
    decodeURIComponent(url.slice(url.indexOf(",") + 1)),
    "image/svg+xml",
  ).documentElement;
  const part = (name, textContent) =>
    Object.assign(svg.ownerDocument.createElementNS(svg.namespaceURI, name), { textContent });
  svg.prepend(part("title", spec.title), part("metadata", csv(spec.rows)));
  save(spec.title, "svg", new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" }));
}
