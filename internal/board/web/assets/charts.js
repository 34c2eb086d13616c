// The views of one Run's course: its graph, its timeline and its spend.

import { agentOf, brief, byId, el, empty, fill, pointer, svg, took } from "./dom.js";
import { board, call, pause } from "./hub.js";
import { openTask } from "./task.js";

const cut = (text, most) => ([...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text);
const clock = (ms) => new Date(ms).toLocaleTimeString([], { hourCycle: "h23" });
const legend = (...entries) => el("p.legend", entries.map(([kind, words]) => el(`span.${kind}`, el("i.dot"), words)));

const opens = (card) => ({
  tabindex: 0, role: "button", "aria-label": `${card.key}, ${card.state}`, "data-step": "", "data-id": card.id,
  click: () => openTask(card), keydown: (event) => event.key === "Enter" && (event.preventDefault(), openTask(card)),
});

function graph({ lanes }, width) {
  const [w, h, across, down] = [176, 48, 56, 14];
  const needed = new Set(lanes.flatMap((lane) => lane.needs ?? []));
  const { linked = [], alone = [] } = Object.groupBy(lanes, (lane) => (lane.needs || needed.has(lane.id) ? "linked" : "alone"));
  const places = new Map();
  const columns = Map.groupBy(linked, (lane) => lane.depth);
  // Each task sits near the middle of those that it needs, which keeps most edges from crossing.
  for (const depth of [...columns.keys()].sort((a, b) => a - b)) {
    const wish = (lane) => {
      const rows = (lane.needs ?? []).filter((id) => places.has(id)).map((id) => places.get(id).y);
      return rows.length ? rows.reduce((a, b) => a + b) / rows.length : 0;
    };
    let free = 2;
    for (const lane of columns.get(depth).sort((a, b) => wish(a) - wish(b))) {
      places.set(lane.id, { x: 2 + depth * (w + across), y: (free = Math.max(free, wish(lane))), lane });
      free += h + down;
    }
  }
  const extent = (axis, size) => [...places.values()].reduce((most, place) => Math.max(most, place[axis] + size + 2), 0);
  const [top, perRow] = [linked.length ? extent("y", h) + 2 * down : 2, Math.max(1, Math.floor(width / (w + down)))];
  alone.forEach((lane, i) => places.set(lane.id, { x: 2 + (i % perRow) * (w + down), y: top + Math.floor(i / perRow) * (h + down), lane }));

  const edges = linked.flatMap((lane) => (lane.needs ?? []).filter((id) => places.has(id)).map((id) => {
    const [from, to] = [places.get(id), places.get(lane.id)];
    const [x, y, end] = [from.x + w, from.y + h / 2, to.y + h / 2];
    return svg(`path.edge${lane.critical_after === id ? ".critical" : ""}`, { d: `M${x} ${y}H${to.x - across}C${to.x - across / 2} ${y} ${to.x - across / 2} ${end} ${to.x} ${end}` });
  }));
  const nodes = [...places.values()].map(({ x, y, lane: { card, critical } }) =>
    svg(`g.node.${card.state}${critical ? ".critical" : ""}`, { transform: `translate(${x} ${y})`, ...opens(card) },
      svg("title", card.title ?? card.key), svg("rect", { width: w, height: h, rx: 8 }), svg("circle", { cx: 15, cy: 17, r: 4 }),
      svg("svg", { width: w - 6, height: h }, svg("text.key", { x: 26, y: 21 }, cut(card.key, 20)),
        svg("text.dim", { x: 26, y: 38 }, [card.state, took(card)].filter(Boolean).join(" · ")))));
  return [legend(["critical", "critical path"]), el("div.scroll", svg("svg", { width: extent("x", w), height: extent("y", h) }, edges, nodes))];
}

function timeline({ lanes }) {
  const worked = lanes.filter((lane) => lane.spans).sort((a, b) => a.spans[0].from - b.spans[0].from);
  if (!worked.length) return empty("No task has started yet.");
  // Work that only waits to be promoted does not stretch the scale.
  const start = worked[0].spans[0].from;
  const length = 1.02 * Math.max(1000, ...worked.map((lane) => lane.spans.findLast((span) => span.state !== "accepted")?.to - start || 0));
  const share = (ms) => `${(100 * ms) / length}%`;
  const step = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400].map((s) => s * 1000).find((ms) => length / ms <= 6) ?? length / 6;
  const placed = (element, from, to) => (Object.assign(element.style, { left: share(from), width: to && share(Math.min(to, length) - from) }), element);
  const label = (ms) => brief(ms) + (ms > 60_000 && ms % 60_000 ? brief(ms % 60_000) : "");
  const ticks = Array.from({ length: Math.ceil(length / step) }, (_, i) => placed(el("span.tick", label(i * step)), i * step));
  return [
    legend(["running", "working"], ["verifying", "being checked"], ["accepted", "waiting to land"], ["critical", "critical path"]),
    el("div.lanes", el("div.lane", el("span.dim", `From ${clock(start)}`), el("div.track", ticks)), worked.map(({ card, spans, critical }) =>
      el(`div.lane${critical ? ".critical" : ""}`, opens(card), el("span.name", el("b", card.key), el("span.dim", agentOf(card))),
        el("div.track", spans.filter((span) => span.from - start < length).map((span) =>
          placed(el(`i.${span.state}`, { title: `${span.state}: ${clock(span.from)} to ${clock(span.to)}` }), span.from - start, span.to - start || 1)))))),
  ];
}

const amounts = {
  dollars: (n) => `$${n.toFixed(n < 1 && n > 0 ? 3 : 2)}`,
  tokens: (n) => new Intl.NumberFormat("en", { notation: "compact" }).format(n),
  attempts: String,
};

function spendChart({ mandate, unit, limit, points }, width, end) {
  const [w, h, left, bottom, write] = [width - 34, 190, 56, 24, amounts[unit]];
  const [start, used] = [points[0].at, points.at(-1).value];
  const top = Math.max(limit ?? 0, used) || 1;
  const x = (at) => left + ((w - left - 8) * (at - start)) / Math.max(end - start, 1000);
  const y = (value) => h - bottom - ((h - bottom - 14) * value) / top;
  const steps = `M${left} ${y(0)}${points.map((p) => `H${x(p.at)}V${y(p.value)}`).join("")}H${w - 8}`;
  const rule = (value, kind) => [svg(`path.${kind}`, { d: `M${left} ${y(value)}H${w - 8}` }), svg("text.dim", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, write(value))];
  const title = limit === null ? `${write(used)} ${unit === "dollars" ? "spent" : unit}, with no limit` : `${write(used)} of ${write(limit)} ${unit === "dollars" ? "" : unit}`;
  return el("section.plot", el("h3", title, el("span.dim", `Mandate ${mandate}`)),
    svg("svg", { width: w, height: h, role: "img", "aria-label": title }, rule(0, "grid"), rule(limit ?? top, limit === null ? "grid" : "limit"),
      svg("path.area", { d: `${steps}V${y(0)}Z` }), svg("path.curve", { d: steps }),
      svg("text.dim", { x: left, y: h - 4 }, clock(start)), svg("text.dim", { x: w - 8, y: h - 4, "text-anchor": "end" }, clock(end))));
}

function spend({ spent, lanes, now, run }, width) {
  const settled = board.runs.find((each) => each.id === run)?.settled;
  const dearest = lanes.map((lane) => lane.card).filter((card) => card.spent)
    .sort((a, b) => (b.usage.cost_usd ?? 0) - (a.usage.cost_usd ?? 0) || b.usage.input_tokens - a.usage.input_tokens).slice(0, 20);
  return [
    spent ? spent.map((line) => spendChart(line, width, settled ? line.points.at(-1).at + 1000 : Date.parse(now)))
      : empty("This Run has no Mandate. Give the next one a budget, as in ", el("code", "orch run --max-cost 5"), "."),
    dearest.length > 0 && el("section.plot", el("h3", "The dearest tasks"),
      dearest.map((card) => el("div.cost", opens(card), el("b", card.key), el("span.dim", agentOf(card)), el("span.number", card.spent)))),
  ];
}

export const charts = { Graph: graph, Timeline: timeline, Spend: spend };

let view, chosenRun, resting, stale;

// showChart draws a view at once if it is new, and otherwise at most once a second.
export async function showChart(name) {
  if (name !== view) return fill(byId("chart")), (view = name) && draw();
  if (!view || (stale = resting)) return;
  resting = true;
  await draw().then(() => pause(1000));
  resting = false;
  if (stale) showChart(view);
}

async function draw() {
  const newest = board.cards.get([...board.cards.keys()].reduce((a, b) => Math.max(a, b), 0));
  const [chart, run] = [byId("chart"), chosenRun ?? newest?.run];
  const course = run ? await call("course", { run }).catch((failure) => failure) : new Error("Nothing has run here yet.");
  await pointer.down;
  if (!view || document.activeElement.matches("select")) return;
  if (course instanceof Error) return fill(chart, empty(course.message));
  course.lanes = course.lanes.map((lane) => ({ ...lane, card: board.cards.get(lane.id) })).filter((lane) => lane.card);
  const [focused, scrolled] = [chart.contains(document.activeElement) && document.activeElement.dataset.id, chart.querySelector(".scroll")?.scrollLeft];
  const choose = ({ target }) => ((chosenRun = target.value), target.blur(), draw());
  fill(chart,
    board.runs.length > 1 && el("select", { "aria-label": "Run", change: choose },
      board.runs.map((each) => el("option", { value: each.id, selected: each.id === run && "" }, `${each.id}: ${each.objective}`))),
    charts[view](course, chart.clientWidth), course.partial && empty("Its oldest tasks are left out."));
  if (scrolled) chart.querySelector(".scroll")?.scrollTo(scrolled, 0);
  if (focused) chart.querySelector(`[data-id="${focused}"]`)?.focus({ preventScroll: true });
}
