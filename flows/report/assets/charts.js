// Plotly charts. A chart is drawn once its view is on the page and has a width.

// The library comes last in the file, so that text and tables show while it loads.
const libraryLoaded = new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));
let waitingCharts = [];
const isNarrow = () => window.innerWidth <= 600;
const GRID = "#e9edf3";

// Plotly reads a few HTML tags in its labels.
const literal = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const shortened = (text, length) =>
  [...text].length > length ? `${[...text].slice(0, length - 1).join("")}…` : text;
const label = (text) => literal(shortened(text, isNarrow() ? 17 : 30));

function chart(description, height, traces, { xaxis, yaxis, ...layout } = {}, onClick = null) {
  const node = element("div.chart", { role: "img", "aria-label": description, style: `height:${height}px` });
  const axis = {
    automargin: true,
    fixedrange: true,
    gridcolor: GRID,
    zeroline: false,
    ticks: "",
    linecolor: GRID,
  };
  const settings = {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#48566a" },
    margin: { l: 4, r: 8, t: 8, b: 4 },
    hoverlabel: { bgcolor: "#fff", bordercolor: GRID, font: { color: "#17212f" }, namelength: -1 },
    showlegend: false,
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, ...yaxis },
    ...layout,
  };
  const draw = async () => {
    await Plotly.newPlot(node, traces, settings, { displayModeBar: false, responsive: true });
    if (onClick) node.on("plotly_click", ({ points }) => onClick(points[0]));
  };
  waitingCharts.push({ node, draw });
  return node;
}

async function drawCharts() {
  await libraryLoaded;
  const charts = waitingCharts.filter(({ node }) => node.isConnected);
  waitingCharts = [];
  return Promise.all(charts.map(({ draw }) => draw()));
}

// With few intervals, Plotly's own ticks would fall between them.
function timeAxis(most = 8) {
  const step = Math.ceil(data.intervals.length / (isNarrow() ? most / 2 + 1 : most));
  const tickvals = data.intervals.filter((_, index) => index % step === 0);
  const ticks = { tickvals, tickformat: data.interval === "month" ? "%b %Y" : "%-d %b" };
  return {
    type: "date",
    showgrid: false,
    hoverformat: "%-d %b %Y",
    ...(data.intervals.length <= 50 && ticks),
  };
}

const SHARE_AXIS = { tickformat: ".2~p", hoverformat: ".3~p", rangemode: "tozero" };

function horizontalBars(description, names, bars, xaxis = {}, onClick = null) {
  const y = names.map((_, index) => index);
  const yaxis = {
    tickvals: y,
    ticktext: names.map(label),
    autorange: "reversed",
    showgrid: false,
    ticklabelstandoff: 6,
  };
  const trace = { type: "bar", orientation: "h", y, hovertext: names.map(literal), ...bars };
  trace.hovertemplate = "%{hovertext}: %{x}<extra></extra>";
  const layout = { xaxis: { nticks: 5, ...xaxis }, yaxis, bargap: 0.35 };
  return chart(description, 40 + 28 * names.length, [trace], layout, onClick);
}

function sparkline(values, colour) {
  const points = values.length > 1 ? values : [values[0], values[0]];
  const highest = Math.max(...points) || 1;
  const line = points.map(
    (value, index) => `${(100 * index) / (points.length - 1)},${40 - (38 * value) / highest}`,
  );
  return element(
    "svg.spark",
    { viewBox: "0 0 100 40", preserveAspectRatio: "none", role: "img", "aria-label": "Posts over time" },
    element("path", { d: `M0,40L${line.join("L")}L100,40Z`, fill: colour, opacity: 0.14 }),
    element("path", {
      d: `M${line.join("L")}`,
      fill: "none",
      stroke: colour,
      "stroke-width": 1.5,
      "vector-effect": "non-scaling-stroke",
    }),
  );
}
