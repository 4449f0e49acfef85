// Plotly charts. A chart is drawn once it is on the page and has a width.

let waitingCharts = [];
const isNarrow = () => window.innerWidth <= 600;
const THEMES = {
  light: {
    ink: "#17212f",
    muted: "#48566a",
    grid: "#e9edf3",
    paper: "#ffffff",
    heat: ["#f3f6fb", "#bcd0f2", "#4f82de", "#12306e"],
  },
  dark: {
    ink: "#e6ebf2",
    muted: "#a9b6c8",
    grid: "#2b3647",
    paper: "#1a2331",
    heat: ["#202b3c", "#2c4c86", "#4f82de", "#cfe0ff"],
  },
};

// Plotly reads a few HTML tags in its labels.
const literal = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const shortened = (text, length) =>
  [...text].length > length ? `${[...text].slice(0, length - 1).join("")}…` : text;

// `draw` gives traces and a layout for a look: a theme, and how much room its labels have.
function figure({ draw }, theme, isCramped) {
  const label = (text) => literal(shortened(text, isCramped ? 20 : 36));
  const twoLines = (text) => (isCramped && text.length > 18 ? text.replace(/^(.{6,18}) /, "$1\n") : text);
  const tallLabel = (text) => twoLines(text).split("\n", 2).map(label).join("<br>");
  const { traces, layout: { xaxis, yaxis, ...layout } = {} } = draw({
    ...theme,
    label,
    tallLabel,
    isCramped,
  });
  const axis = {
    automargin: true,
    fixedrange: true,
    gridcolor: theme.grid,
    zeroline: false,
    ticks: "",
    linecolor: theme.grid,
  };
  return {
    data: traces,
    layout: {
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: theme.muted },
      paper_bgcolor: theme.paper,
      plot_bgcolor: theme.paper,
      margin: { l: 4, r: 8, t: 8, b: 4 },
      hoverlabel: {
        bgcolor: theme.paper,
        bordercolor: theme.grid,
        font: { color: theme.ink },
        namelength: -1,
      },
      showlegend: false,
      xaxis: { ...axis, ...xaxis },
      yaxis: { ...axis, ...yaxis },
      ...layout,
    },
  };
}

// Has a `title`, a `height`, `draw`, and its data as `rows`. `legend` is [name, colour, link] for each entry.
function chart(spec) {
  const { title, height, legend, onClick } = spec;
  const node = element("div.chart", { role: "img", "aria-label": title, style: `height:${height}px` });
  const draw = async () => {
    const { data, layout } = figure(spec, THEMES[document.documentElement.dataset.theme], isNarrow());
    await Plotly.newPlot(node, data, layout, { displayModeBar: false, responsive: true });
    if (onClick) node.on("plotly_click", ({ points }) => onClick(points[0]));
  };
  waitingCharts.push({ node, draw });
  const entry = ([name, colour, href]) =>
    element("li", {}, dot(colour), element(href ? "a" : "span", { href }, element("bdi", {}, name)));
  return element(
    "figure",
    {},
    node,
    element(
      "figcaption",
      {},
      element("ul.legend", {}, legend?.map(entry)),
      element(
        "div.downloads",
        {},
        button("SVG", () => saveChart(spec), { "aria-label": `Download as SVG: ${title}` }),
        dataButton(title, spec.rows),
      ),
    ),
  );
}

async function drawCharts() {
  await chartLibrary();
  const charts = waitingCharts.filter(({ node }) => node.isConnected);
  waitingCharts = waitingCharts.filter(({ node }) => !node.isConnected);
  return Promise.all(charts.map(({ draw }) => draw()));
}

// With few intervals, Plotly's own ticks would fall between them.
function timeAxis(starts, most) {
  const step = Math.ceil(starts.length / most);
  const isLong = new Date(starts.at(-1)) - new Date(starts[0]) > 366 * 864e5;
  const tickformat = info.interval === "month" || isLong ? "%b %Y" : "%-d %b";
  const ticks = { tickvals: starts.filter((_, index) => index % step === 0), tickformat };
  return { type: "date", showgrid: false, hoverformat: "%-d %b %Y", ...(starts.length <= 50 && ticks) };
}

const ROW_HEIGHT = 31;
const SHARE_AXIS = { tickformat: ".2~p", hoverformat: ".3~p", rangemode: "tozero" };

// Rows are numbered, since two may have one name.
const namedRows = (names, label) => ({
  tickvals: names.map((_, index) => index),
  ticktext: names.map(label),
  range: [names.length - 0.5, -0.5],
  showgrid: false,
  ticklabelstandoff: 6,
});

function barChart({ title, names, bars, rows, xaxis = {}, legend, onClick }) {
  const draw = (look) => ({
    traces: [
      {
        type: "bar",
        orientation: "h",
        y: names.map((_, index) => index),
        hovertext: names.map(literal),
        hovertemplate: "%{hovertext}: %{x}<extra></extra>",
        ...bars(look),
      },
    ],
    layout: {
      xaxis: { nticks: look.isCramped ? 3 : 5, ...xaxis },
      yaxis: namedRows(names, look.tallLabel),
      bargap: 0.35,
    },
  });
  return chart({ title, height: 40 + ROW_HEIGHT * names.length, draw, rows, legend, onClick });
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
