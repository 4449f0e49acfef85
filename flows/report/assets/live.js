// Puts the pages' questions to the server, and follows each run that it publishes. See flows/app/pages.py.

const IS_LIVE = true;
const LOOK_SECONDS = 20;
// The library comes last in the page, so that text and tables show while it loads.
const libraryLoaded = new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));
const chartLibrary = () => libraryLoaded;
let shownRun = null;
let onNewRun = () => {};

async function fetched(path, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => isShown(value)));
  // A page that was opened with a password in its address may not fetch a relative one.
  const response = await fetch(new URL(`${path}?${query}`, location.origin + location.pathname)).catch(() => {
    throw new Refusal("The server does not answer. Is `influence serve` still running?");
  });
  if (!response.ok)
    throw new Refusal(
      (await response.json().catch(() => ({}))).error ?? `The server answered ${response.status}.`,
    );
  return response;
}

async function ask(question, parameters) {
  const response = await fetched(`page/${question}`, parameters);
  const run = response.headers.get("X-Run");
  if (question === "community") shownRun = run;
  else if (shownRun !== null && run !== shownRun) {
    shownRun = null;
    onNewRun();
  }
  return response.json();
}

function follow(refresh) {
  onNewRun = refresh;
  const look = () => document.hidden || (shownRun === null ? refresh() : ask("run").catch(() => {}));
  setInterval(look, 1000 * LOOK_SECONDS);
  document.addEventListener("visibilitychange", look);
}
