// The page's side of the door, and the board as the hub last gave it.

export const board = { cards: new Map(), needs: [], runs: [], budgets: [], conflicts: [], acts: [], states: [] };

export const cardOf = (run, key) => [...board.cards.values()].find((card) => card.run === run && card.key === key);

export class Refusal extends Error {
  constructor(fault, status) {
    super(fault.message + (fault.next ? `. Next: ${fault.next}` : ""));
    this.final = status === 401;
  }
}

async function post(path, body, signal, secret = localStorage.getItem("secret")) {
  const response = await fetch(`api/${path}`, { method: "POST", headers: { Authorization: `Bearer ${secret}` }, body: JSON.stringify(body), signal });
  if (!response.ok) throw new Refusal(await response.json(), response.status);
  return response;
}

export const call = async (path, body, signal) => (await post(path, body, signal)).json();

export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

// enter exchanges the link's ticket. If that is used up, the secret that this browser already has may still do.
async function enter() {
  const ticket = location.hash.slice(1);
  if (!ticket) return;
  history.replaceState(null, "", location.pathname);
  await post("enter", {}, undefined, ticket).then(async (response) => localStorage.setItem("secret", await response.json()), () => {});
}

function apply(update) {
  if (update.acts) return Object.assign(board, update);
  if ((board.problem = update.problem)) return;
  if (update.whole) board.cards.clear();
  for (const card of update.cards) board.cards.set(card.id, card);
  for (const name of ["project", "proved", "spend"]) board[name] = update[name];
  for (const name of ["needs", "runs", "budgets", "conflicts"]) board[name] = update[name] ?? [];
}

// follow calls show after each change, and finds its way back after any break.
export async function follow(show) {
  addEventListener("hashchange", () => location.reload());
  for (await enter(); ; await pause(1000)) {
    try {
      const reader = (await post("board", {})).body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
        const lines = (rest + chunk.value).split("\n");
        rest = lines.pop();
        for (const line of lines) apply(JSON.parse(line));
        if (board.project || board.problem) show();
      }
    } catch (failure) {
      board.problem = failure instanceof Refusal ? failure.message : "orch board --web has ended, or cannot be reached";
      show();
      if (failure.final) return;
    }
  }
}
