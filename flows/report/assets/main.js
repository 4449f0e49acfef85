// Shows the view that the address names.

const VIEWS = {
  topics: topicsView,
  leaderboard: leaderboardView,
  people: personView,
  connections: connectionsView,
  quality: qualityView,
};

function route() {
  const [name, query] = location.hash.slice(1).split("?");
  return { view: Object.hasOwn(VIEWS, name) ? name : "topics", choices: new URLSearchParams(query) };
}

async function render() {
  const { view, choices } = route();
  const main = document.querySelector("main");
  const focused = document.activeElement.id;
  const isNewPage = main.dataset.page !== `${view} ${choices.get("user")}`;
  const topic = chosenTopic(choices);
  const tab = (name) =>
    element(
      "a",
      { href: address(name, { topic }), "aria-current": name === view && "page" },
      capitalised(name),
    );
  document.querySelector("nav div").replaceChildren(...Object.keys(VIEWS).map(tab));
  main.setAttribute("aria-busy", true);
  main.querySelectorAll(".js-plotly-plot").forEach((node) => Plotly.purge(node));
  main.replaceChildren(...VIEWS[view](choices).filter(Boolean));
  main.dataset.page = `${view} ${choices.get("user")}`;
  if (isNewPage) window.scrollTo(0, 0);
  else if (focused) document.getElementById(focused)?.focus();
  await drawCharts();
  main.setAttribute("aria-busy", false);
}

document.title = document.querySelector("h1").textContent = data.title;
document.getElementById("summary").textContent = [
  `${dayName(data.range.first)} to ${dayName(data.range.last)}`,
  counted(data.range.intervals, data.interval),
  counted(data.topics.length, "topic"),
].join(" · ");
document.querySelector("footer").textContent = [
  data.finished && `Results of ${dayName(data.finished)}.`,
  "Dates are in UTC.",
  data.intervals.length < data.range.intervals &&
    `Charts and periods cover the latest ${counted(data.intervals.length, data.interval)}.`,
  data.isPseudonymous && "People appear under pseudonyms, and posts are left out.",
]
  .filter(Boolean)
  .join(" ");
window.addEventListener("hashchange", render);
render();
