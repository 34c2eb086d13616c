// The frame of the page: its views, its keys, and when it is drawn.

import { showDialog } from "./acts.js";
import { charts, showChart } from "./charts.js";
import { byId, el, fill, pointer, tookMs } from "./dom.js";
import { board, follow } from "./hub.js";
import { showOverview } from "./overview.js";
import { closeTask, followTask, taskKey } from "./task.js";

const views = ["Board", ...Object.keys(charts)];
let view, clock;

function choose(name) {
  view = name;
  for (const button of byId("views").children) button.ariaCurrent = button.textContent === name ? "true" : null;
  byId("overview").hidden = name !== "Board";
  byId("chart").hidden = name === "Board";
  show();
}

function show() {
  if (pointer.down) return pointer.down.then(show);
  const mine = board.needs.filter((need) => !need.chaired).length;
  document.title = `${mine ? `(${mine}) ` : ""}${board.project ?? "orch"}`;
  fill(byId("problem"), board.problem).hidden = !board.problem;
  document.body.classList.toggle("stale", Boolean(board.problem));
  clearTimeout(clock);
  if (board.problem) fill(byId("live"), "Not live");
  if (document.hidden || !board.project || board.problem) return;
  if (byId("live").textContent !== "Live") fill(byId("live"), "Live");
  fill(byId("project"), board.project);
  if (view === "Board") showOverview();
  showChart(charts[view] && view);
  followTask();
  // The page wakes by itself only when a running task's time would read differently.
  const running = [...board.cards.values()].filter((card) => card.since);
  if (running.length) clock = setTimeout(show, running.some((card) => tookMs(card) < 60_000) ? 1000 : 30_000);
}

function step(by) {
  const scope = byId("task").contains(document.activeElement) ? byId("task") : document.querySelector("main");
  const stops = [...scope.querySelectorAll("[data-step]")].filter((stop) => stop.checkVisibility());
  stops[Math.max(0, Math.min(stops.indexOf(document.activeElement.closest("[data-step]")) + by, stops.length - 1))]?.focus();
}

function showKeys() {
  const keys = [["j k", "move down and up"], ["Enter", "open a task, or comment on a line"], ["Esc", "close"], ["1 to 4", "the views"], ["[ ]", "the parts of an open task"]];
  const acts = Map.groupBy(board.acts.filter((act) => act.name !== "attach"), (act) => act.key);
  for (const [key, alike] of acts) keys.push([key, alike.map((act) => act.name).join(", or ")]);
  showDialog("Keys", el("dl", keys.map(([key, words]) => [el("dt", el("kbd", key)), el("dd", words)])));
}

addEventListener("keydown", (event) => {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || byId("dialog").open) return;
  if (event.target.matches("textarea, select")) {
    if (event.key === "Escape") event.target.closest("[tabindex]")?.focus();
    return;
  }
  const command = { j: () => step(1), k: () => step(-1), Escape: closeTask, "?": showKeys }[event.key];
  if (command) command();
  else if (views[event.key - 1]) choose(views[event.key - 1]);
  else if (!taskKey(event.key)) return;
  event.preventDefault();
});
addEventListener("resize", show);
document.addEventListener("visibilitychange", show);
byId("help").addEventListener("click", showKeys);
fill(byId("views"), views.map((name) => el("button", { click: () => choose(name) }, name)));
choose("Board");
follow(show);
