// The first view: the summary, what needs a person, and the tasks by state.

import { buttons, byKey, form, once, send, subjectOf } from "./acts.js";
import { agentOf, byId, capital, el, empty, fill, hasDraft, proof, sync, took } from "./dom.js";
import { board, cardOf } from "./hub.js";
import { openTask } from "./task.js";

// How many of a list are shown until a person asks for all.
const most = { needs: 8, tasks: 100 };
const unfolded = new Set();

const fact = (label, value, ...more) => el("div.fact", el("h2", label), el("b", value), more);

function progress(cards) {
  const parts = Map.groupBy(cards, (card) => card.state);
  return el("div.bar", { "aria-hidden": "true" }, [...board.states].reverse().filter((state) => parts.has(state)).map((state) => {
    const part = el(`i.${state}`, { title: `${parts.get(state).length} ${state}` });
    part.style.flexGrow = parts.get(state).length;
    return part;
  }));
}

function facts(all) {
  const cards = all.filter((card) => !card.review);
  const ended = cards.filter((card) => card.state === "promoted" || card.state === "done").length;
  const run = board.runs.length === 1 ? board.runs[0].objective || board.runs[0].id : `${board.runs.length} Runs`;
  fill(byId("facts"), cards.length > 0 && [
    fact(run, `${ended} of ${cards.length} finished`, progress(cards)),
    fact("Criteria", board.proved || "None set"),
    fact("Spent", board.spend || "Nothing metered", board.budgets.slice(0, 3).map((budget) => [
      (budget.gauges ?? []).map((g) => el("label.gauge", el("meter", { value: g.used, max: g.limit, high: 0.8 * g.limit, optimum: 0 }), g.text)),
      budget.hold && el("span.warn", budget.hold),
    ])),
  ]);
}

const opener = (run, key) => el("button.link", { click: () => openTask(cardOf(run, key)) }, key);

function needCard(need) {
  const order = { act: "reply", run: need.run, task: need.task, session: need.session, ref: need.ref };
  const asks = need.kind === "question";
  const run = board.runs.length > 1 && board.runs.find((each) => each.id === need.run);
  const card = el(`article.need.${need.kind.replace(" ", "-")}`, {
    tabindex: 0, "data-step": "",
    keydown(event) {
      if (event.target !== card || event.ctrlKey || event.metaKey || event.altKey) return;
      if (asks && event.key === "r") card.querySelector("textarea").focus();
      else if (event.key === "Enter") openTask(cardOf(need.run, need.task));
      else if (!byKey(event.key, need.acts, need)) return;
      event.preventDefault();
    },
  },
  el("div.about", el("span.kind", need.kind), need.task && opener(need.run, need.task), el("span.dim.standing"),
    run && el("span.dim.run", { title: run.id }, run.objective || run.id)),
  el("p.words", need.text),
  el("div.acts", asks ? [
    (need.options ?? []).map((option) => el("button", { click: once(() => send({ ...order, text: option })) }, option)),
    form({ prompt: "Your answer", button: "Reply", order, done: showOverview }),
    el("button.discard", { click: () => (card.remove(), showOverview()) }, "Discard"),
  ] : [buttons(need.acts, need), (!need.acts?.length || need.acts.includes("attach")) && el("code", need.next)]));
  return Object.assign(card, { need });
}

// showNeeds never takes half an answer from under a person's hands: its card stays, even once its question has gone.
function showNeeds(calm) {
  const [list, open] = [byId("needs"), new Map(board.needs.map((need) => [need.id, need]))];
  const shown = [...folded("needs", board.needs, most.needs)];
  [...list.children].forEach((card, i) => hasDraft(card) && !shown.some((need) => need.id === card.key) && shown.splice(i, 0, card.need));
  const stamp = (need) => (need.kind === "question" ? 1 : JSON.stringify([need, board.runs.length]));
  sync(list, shown.length ? shown : [{ id: "none", none: calm ? "calm" : "new" }], (need) => need.id, stamp, (need) => {
    if (need.none === "new") return empty("Nothing has run here yet. Start some work with ", el("code", "orch run PLAN"), " or ", el("code", "orch claude"), ".");
    return need.none ? empty("Nothing needs you.") : need.more ? unfolder(need) : needCard(need);
  });
  for (const card of list.querySelectorAll(".need")) {
    const [gone, chaired] = [card.classList.toggle("gone", !open.has(card.key)), card.classList.toggle("chaired", Boolean(open.get(card.key)?.chaired))];
    card.querySelector(".standing").textContent = gone ? "no longer open" : chaired ? "with the Chair" : "";
  }
}

function folded(name, items, limit) {
  return unfolded.has(name) || items.length <= limit ? items : [...items.slice(0, limit), { id: `more ${name}`, more: items.length - limit, name }];
}

const unfolder = (rest) => el("button.more", { click: () => (unfolded.add(rest.name), showOverview()) }, `Show ${rest.more} more`);

function taskRow(card) {
  const proofs = card.proofs ?? [];
  return el(`button.row.${card.state}`, {
    "data-step": "", "data-task": card.key, "data-id": card.id, click: () => openTask(card),
    keydown: (event) => !event.ctrlKey && !event.metaKey && !event.altKey && byKey(event.key, card.acts, subjectOf(card)) && event.preventDefault(),
  },
  el("span.name", el("b", card.key), card.title !== card.key && el("span.dim", card.title)),
  el("span.doing", card.doing),
  el("span.agent", agentOf(card)),
  el("span.proofs", proofs.slice(0, 5).map(proof), proofs.length > 5 && el("span.dim", `+${proofs.length - 5}`)),
  el("span.number", took(card)),
  el("span.number", card.spent));
}

// A card is replaced whole when it changes, so its identity says whether it has.
const stamps = new WeakMap();
let nextStamp = 0;
const stampOf = (card) => stamps.get(card) ?? stamps.set(card, ++nextStamp).get(card);

function groups(cards) {
  const focused = document.activeElement.dataset?.id;
  const byState = Map.groupBy(cards, (card) => card.state);
  const states = board.states.filter((state) => byState.has(state));
  sync(byId("groups"), states, (state) => state, () => 1, (state) => el(`section.group.${state}`, el("h2"), el("div.rows")));
  states.forEach((state, i) => {
    const [title, rows] = byId("groups").children[i].children;
    fill(title, el("i.dot"), capital(state), el("span.count", byState.get(state).length));
    sync(rows, folded(state, byState.get(state), most.tasks), (card) => card.id, (card) => card.more ?? `${stampOf(card)} ${took(card)}`,
      (card) => (card.more ? unfolder(card) : taskRow(card)));
  });
  if (focused && document.activeElement === document.body) byId("groups").querySelector(`[data-id="${focused}"]`)?.focus({ preventScroll: true });
}

export function showOverview() {
  const cards = [...board.cards.values()].sort((a, b) => a.id - b.id);
  facts(cards);
  showNeeds(cards.length > 0);
  byId("radar").hidden = !board.conflicts.length;
  sync(byId("conflicts"), board.conflicts.slice(0, 20), (c) => JSON.stringify(c), () => 1, (c) =>
    el("li", el("b", c.session), " will conflict with ", el("b", c.with), " in ", el("code", c.files.slice(0, 5).join(", ")), c.files.length > 5 && ` and ${c.files.length - 5} more`));
  groups(cards);
}
