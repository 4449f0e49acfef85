// Shows the view that the address names.

const VIEWS = {
  topics: topicsView,
  leaderboard: leaderboardView,
  people: personView,
  connections: connectionsView,
  brief: briefView,
  ...(IS_LIVE && { digest: digestView }),
  quality: qualityView,
  ...(IS_LIVE && { status: statusView }),
};
const MOST_EMERGING = 1000;
const main = document.querySelector("main");
const tabs = Object.keys(VIEWS).map((view) => element("a", { "data-view": view }, capitalised(view)));
let renders = 0;

function refusalCard(error, view) {
  const kept = Object.hasOwn(VIEWS, view) ? view : "topics";
  const link =
    route().choices.size > 0 || kept !== view
      ? element("a", { href: `#${kept}` }, "Start again from the whole range")
      : null;
  return card(
    "refusal",
    "This cannot be shown",
    null,
    element("p.empty", { role: "alert" }, withCode(reasonOf(error))),
    link,
  );
}

async function render() {
  const turn = ++renders;
  const { view, choices } = route();
  for (const tab of tabs) {
    tab.href = address(tab.dataset.view);
    tab.setAttribute("aria-current", tab.dataset.view === view ? "page" : "false");
  }
  main.setAttribute("aria-busy", true);
  const built = Object.hasOwn(VIEWS, view)
    ? VIEWS[view](choices)
    : Promise.reject(new Refusal(`There is no page “${view}”.`));
  const nodes = await built.catch((error) => [refusalCard(error, view)]);
  const settled = Promise.all(arriving.splice(0));
  // The old page stays for a moment, so that quick answers do not flicker.
  await Promise.race([settled, new Promise((resolve) => setTimeout(resolve, 250))]);
  if (turn !== renders) return;

  const [focused, scrolled] = [document.activeElement, window.scrollY];
  const wasWithin = main.contains(focused);
  const page = `${view} ${view === "people" && choices.get("user")}`;
  const isNewPage = main.dataset.page !== page;
  // Parts that have yet to arrive must not shorten the page under the reader.
  main.style.minHeight = isNewPage ? "" : `${main.offsetHeight}px`;
  main.querySelectorAll(".js-plotly-plot").forEach((node) => Plotly.purge(node));
  main.replaceChildren(...nodes.flat(Infinity).filter(Boolean));
  main.dataset.page = page;
  document.title = joined([
    main.querySelector(".heading h2")?.textContent ?? capitalised(view),
    document.querySelector("h1").textContent,
  ]);
  window.scrollTo(0, isNewPage ? 0 : scrolled);
  const refocus = () =>
    wasWithin && (document.getElementById(focused.id) ?? main).focus({ preventScroll: true });
  refocus();
  await settled;
  if (turn !== renders) return;
  main.style.minHeight = "";
  if (document.activeElement === main) refocus();
  await drawCharts();
  if (turn !== renders) return;
  waitingCharts = [];
  main.setAttribute("aria-busy", false);
}

// Joins the chapters' series. Charts keep to the intervals that have boards, and totals cover all.
function assembled({ chapters, ...community }) {
  // A chapter lacks the topics that were born after it.
  const own = (chapter, name, topic) => chapter[name][topic] ?? chapter.intervals.map(() => 0);
  const series = (name, topic) => chapters.flatMap((each) => (each[name] ? own(each, name, topic) : []));
  const total = sum(community.topics.map(({ topic }) => sum(series("volumes", topic))));
  const withVolumes = (each) => {
    const volumes = series("volumes", each.topic);
    const figures = { posts: Math.round(sum(volumes)), share: sum(volumes) / total || 0 };
    return { ...each, ...figures, volumes: volumes.slice(-community.intervals.length) };
  };
  const lists = [ALL_TOPICS, ...community.topics.map(({ topic }) => topic)];
  const emerging = chapters.toReversed().flatMap((chapter) => chapter.emerging);
  return {
    ...community,
    topics: community.topics.map(withVolumes),
    averages: Object.fromEntries(lists.map((topic) => [topic, series("averages", topic)])),
    emerging: emerging.sort((a, b) => b.posts - a.posts).slice(0, MOST_EMERGING),
    emergingCount: sum(chapters.map((chapter) => chapter.emergingCount)),
  };
}

async function open() {
  try {
    info = assembled(await ask("community"));
  } catch (error) {
    main.replaceChildren(card("refusal", "Nothing to show yet", null, empty(reasonOf(error))));
    return main.setAttribute("aria-busy", false);
  }
  document.querySelector("h1").textContent = info.name ? `Influence: ${info.name}` : "Influence report";
  document.getElementById("summary").textContent = joined([
    `${dayName(info.range.first)} to ${dayName(info.range.last)}`,
    counted(info.range.intervals, info.interval),
    counted(info.topics.length, "topic"),
  ]);
  document.querySelector("footer").textContent = [
    info.finished && `Results of ${dayName(info.finished)}.`,
    "Dates are in UTC.",
    info.intervals.length < info.range.intervals &&
      `Charts and periods cover the latest ${counted(info.intervals.length, info.interval)}.`,
    info.isPseudonymous && "People appear under pseudonyms, and posts are left out.",
  ]
    .filter(Boolean)
    .join(" ");
  document.querySelector("nav div").replaceChildren(...tabs);
  window.onhashchange = render;
  return render();
}

// The system's theme, unless the reader has chosen. A browser may keep nothing for a file.
function remembered(theme) {
  try {
    return theme ? localStorage.setItem("theme", theme) : localStorage.getItem("theme");
  } catch {
    return null;
  }
}

function showTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  document.getElementById("theme").setAttribute("aria-pressed", isDark);
  if (info) render();
}

const darkSystem = matchMedia("(prefers-color-scheme: dark)");
showTheme(remembered() ? remembered() === "dark" : darkSystem.matches);
darkSystem.onchange = () => remembered() || showTheme(darkSystem.matches);
document.getElementById("theme").onclick = () => {
  showTheme(document.documentElement.dataset.theme !== "dark");
  remembered(document.documentElement.dataset.theme);
};
matchMedia("(max-width: 600px)").onchange = () => info && render();
follow(open);
open();
