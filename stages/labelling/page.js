// The labelling page. A text or a label only ever enters the document as a text node.

const KEYED = 9; // This many labels have a digit.
const POLL_MILLISECONDS = 1000;
const REASONS = {
  random: ["Random", "No suggestion is shown, so that the estimate stays honest."],
  doubtful: ["Close call", "The model is unsure of this text and of others like it."],
  novel: ["New ground", "Few labelled texts are like this one. If no label fits, type a new one."],
  opened: ["Opened", "Esc goes back without a change."],
};

const $ = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const number = (count) => count.toLocaleString("en");
const fold = (text) => text.normalize("NFKC").toLowerCase().trim().replace(/\s+/g, " ");
const named = (labels) => (labels.length ? labels.join(", ") : "no label");

let state = null; // The server's last reply.
let view = "label"; // Or else "search" or "check".
let card = null; // The text on show. Its labels keep their order until it is answered.
let chosen = new Set(); // The labels that are ticked, where a text may have several.
let options = [];
let results = [];
let active = -1; // The option or result that Enter takes.
let expanded = false;
let returnTo = "label";
let pending = null; // The change that the server has not confirmed.
let saving = false;
let changes = 0; // A poll that a change has overtaken is ignored.

// A restarted server has a new token. Its tab shares that with the tabs that are still open.
const tokenOfLink = new URLSearchParams(location.search).get("token");
const token = () => localStorage.getItem("token") ?? tokenOfLink;
const commonestFirst = () => state.labels.toSorted((a, b) => b.count - a.count);
const pendingKey = () => `pending ${state.task.id}`;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child));
  return made;
}

async function call(path, body) {
  let response;
  try {
    response = await fetch(`/api/${path}`, {
      method: body ? "POST" : "GET",
      headers: { "X-Token": token(), "Content-Type": "application/json" },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(15000),
    });
  } catch {
    throw new Error("The server does not answer. Start `pet label` again, and open its new link.");
  }
  const reply = await response.json().catch(() => ({}));
  if (response.ok) return reply;
  const error = new Error(reply.detail ?? `The server failed with status ${response.status}.`);
  throw Object.assign(error, { final: response.status < 500 && ![401, 409].includes(response.status) });
}

// Saving

async function save(change) {
  if (saving || (pending && change !== pending)) return;
  [pending, saving] = [change, true];
  changes += 1;
  document.body.classList.add("saving");
  if (change.path === "answer") localStorage.setItem(pendingKey(), JSON.stringify(change));
  try {
    const reply = await call(change.path, { ...change.body, task: state.task.id });
    const back = card?.reason === "opened" && change.path === "answer" ? returnTo : "label";
    forget();
    state = reply;
    returnTo = "label";
    present(reply.reopened ?? reply.card);
    show(back);
    if (reply.overruled) {
      tell(`Saved. It overrules “${named(reply.overruled)}” from another tab; Undo brings that back.`);
    } else if (change.path === "undo") {
      tell("The last answer is taken back.", false);
    }
  } catch (error) {
    if (error.final) {
      forget();
      tell(error.message);
    } else {
      fail(`Not saved yet. ${error.message}`);
    }
  } finally {
    saving = false;
    document.body.classList.remove("saving");
    changes += 1;
  }
}

function forget() {
  pending = null;
  localStorage.removeItem(pendingKey());
  fail(null);
}

function answer(labels) {
  if (card) save({ path: "answer", body: { id: card.id, labels, origin: card.origin, seen: card.labels } });
}

function undo() {
  if (state.answers) save({ path: "undo", body: { answers: state.answers } });
}

function skip() {
  if (card?.reason === "opened") leave();
  else answer(null);
}

async function poll() {
  const before = changes;
  try {
    const reply = await call("state");
    if (state && reply.task.id !== state.task.id) {
      throw new Error("The server now has another task. Open its link, or start this task again.");
    }
    if (before === changes && !saving) take(reply);
  } catch (error) {
    if (!pending) fail(error.message);
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

function take(reply) {
  const earlier = state;
  if (!pending) fail(null);
  if (JSON.stringify(reply) === JSON.stringify(earlier)) return;
  state = reply;
  if (!earlier) {
    present(state.card);
    show("label");
    // An answer that was not saved outlives its tab.
    const kept = JSON.parse(localStorage.getItem(pendingKey()));
    if (kept) save(kept);
  } else if (earlier.answers !== state.answers && card?.reason !== "opened" && !pending) {
    if (card?.id !== state.card?.id) present(state.card); // Another tab has answered it.
    render();
  } else {
    renderProgress();
  }
}

// The text and its labels

function present(next) {
  card = next;
  chosen = new Set(card?.labels ?? card?.suggested);
  expanded = false;
  $("filter").value = "";
  if (!card) return;
  const [title, meaning] = REASONS[card.reason];
  const given = card.labels ? `It is labelled “${named(card.labels)}”. ` : "";
  $("reason").replaceChildren(element("b", {}, title), given + meaning);
  $("text").replaceChildren(
    ...card.fields.flatMap((field) => [
      card.fields.length > 1 ? element("h3", { dir: "auto" }, field.name) : "",
      element("p", { dir: "auto", lang: "" }, field.text + (field.cut ? " […]" : "")),
    ]),
  );
  const length = card.fields.reduce((sum, field) => sum + field.text.length, 0);
  $("text").classList.toggle("long", length > 500);
  $("text").scrollTop = 0;
  window.scrollTo(0, 0);
}

function offered() {
  const chances = new Map(card.likeliest);
  const few = state.labels.length <= KEYED;
  const known = (few ? state.labels : commonestFirst()).map((label) => label.name);
  const names = [...new Set([...chances.keys(), ...known, ...chosen])];
  const typed = $("filter").value.trim();
  if (!typed) {
    // Each of a few labels keeps its digit from text to text, and a rating is its own digit.
    const ratings = names.every((name) => /^\d$/.test(name));
    const order = few ? [...new Set([...known, ...names])] : names;
    const keyed = names.map((name) => {
      const place = order.indexOf(name);
      const key = ratings ? name : place < KEYED ? String(place + 1) : "";
      return { name, key, chance: chances.get(name) };
    });
    return keyed.filter(({ name, key }) => key || expanded || chosen.has(name));
  }
  const wanted = fold(typed);
  const rank = (name) => (fold(name) === wanted ? 0 : fold(name).startsWith(wanted) ? 1 : 2);
  const found = names
    .filter((name) => wanted.split(" ").every((word) => fold(name).includes(word)))
    .sort((a, b) => rank(a) - rank(b))
    .map((name) => ({ name, key: "", chance: chances.get(name) }));
  const isNew = state.task.takesNewLabels && !found.some(({ name }) => rank(name) === 0);
  return isNew ? [...found, { name: typed, key: "", isNew }] : found;
}

function optionButton({ name, key, chance, isNew }) {
  const description = state.labels.find((label) => label.name === name)?.description;
  const button = element(
    "button",
    { className: "option", onclick: () => choose(name) },
    element("kbd", {}, isNew ? "+" : key),
    element(
      "span",
      { className: "name" },
      isNew && "New label: ",
      element("bdi", {}, name),
      description && element("small", { dir: "auto" }, description),
    ),
    chance !== undefined && element("span", { className: "chance" }, percent(chance)),
  );
  button.style.setProperty("--chance", percent(chance ?? 0));
  if (state.task.multiLabel) button.setAttribute("aria-pressed", chosen.has(name));
  return button;
}

function renderOptions() {
  const filtering = Boolean($("filter").value.trim());
  options = offered();
  $("options").replaceChildren(...options.map(optionButton));
  $("options").classList.toggle("many", state.labels.length > 5);
  const hidden = state.labels.length - options.length;
  $("more").hidden = filtering || hidden <= 0;
  $("more").textContent = `${number(hidden)} more`;
  $("save-text").textContent = chosen.size ? `Save ${chosen.size}` : "Save with no label";
  const suggested = card.likeliest.length > 0 && !state.task.multiLabel && !card.labels;
  activate(filtering || suggested ? 0 : -1, false);
}

function choose(name) {
  if (!state.task.multiLabel) return answer([name]);
  if (!chosen.delete(name)) chosen.add(name);
  $("filter").value = "";
  $("filter").blur();
  renderOptions();
}

function activate(place, scroll = true) {
  const buttons = [...$(view === "label" ? "options" : "results").children];
  active = Math.min(place, buttons.length - 1);
  buttons.forEach((button, index) => button.classList.toggle("active", index === active));
  if (scroll) buttons[active]?.scrollIntoView({ block: "nearest" });
}

// The lists

function resultButton(result) {
  const tag = (labels) => element("bdi", { className: "tag" }, named(labels));
  const tags = [
    result.skipped && "Skipped",
    result.labels && tag(result.labels),
    ...(result.suggested ? [" but the model says ", tag(result.suggested)] : []),
  ];
  return element(
    "button",
    { className: "result", onclick: () => open(result.id) },
    element("span", { dir: "auto", lang: "" }, result.text),
    element("span", { className: "tags" }, ...tags),
  );
}

async function renderList() {
  const [asked, query] = [view, $("query").value];
  const path = view === "check" ? "suspects" : `search?${new URLSearchParams({ q: query })}`;
  results = [];
  const found = await call(path).catch((error) => tell(error.message));
  if (!found || asked !== view || query !== $("query").value) return;
  results = found;
  const [some, none] =
    view === "check"
      ? ["The other examples point to another label. Open one to confirm or correct it.", "No label looks wrong."]
      : query.trim()
        ? ["Open a text to label it.", "No text has all of these words."]
        : ["These are your latest answers. Open one to change it.", "Type some words."];
  $("list-note").textContent = found.length ? some : none;
  $("results").replaceChildren(...found.map(resultButton));
  activate(0, false);
}

async function open(id) {
  const opened = await call(`texts/${id}`).catch((error) => tell(error.message));
  if (!opened) return;
  returnTo = view;
  present(opened);
  show("label");
}

function leave(next = returnTo) {
  if (card?.reason === "opened") present(state.card);
  returnTo = "label";
  show(next);
}

// Progress

function outlook({ estimate }) {
  if (!estimate) return "It appears once ten random texts have a label.";
  const { grade, settled, recent, changed } = estimate;
  if (changed === null) return grade === "usable" ? "This looks usable already." : "Keep labelling.";
  const effect = `The last ${recent} labels changed ${percent(changed)} of the model’s answers.`;
  return settled ? `More labels have stopped helping. ${effect}` : `${effect} Keep labelling.`;
}

function renderCurve(history) {
  $("curve").toggleAttribute("hidden", history.length < 2);
  if (history.length < 2) return;
  const [first, last] = [history[0][0], history.at(-1)[0]];
  const floor = Math.min(0.5, ...history.map((point) => point[2]));
  const at = (column) =>
    history.map((x) => [(100 * (x[0] - first)) / (last - first), (100 * (1 - x[column])) / (1 - floor)]);
  $("line").setAttribute("points", at(1).join(" "));
  $("band").setAttribute("points", [...at(2), ...at(3).reverse()].join(" "));
}

function shareRow({ name, count, share }) {
  const range = share && `${Math.round(100 * share[1])}–${percent(share[2])}`;
  return element(
    "tr",
    {},
    element("td", {}, element("bdi", {}, name)),
    element("td", {}, number(count)),
    element("td", {}, share ? percent(share[0]) : "–", element("small", {}, range)),
  );
}

function renderProgress() {
  const { estimate, reading, problems } = state;
  const [value, low, high] = estimate?.accuracy ?? [];
  $("accuracy").textContent = estimate ? percent(value) : "–";
  $("range").textContent = estimate ? `${percent(low)} to ${percent(high)}, 90% interval` : "";
  $("outlook").textContent = outlook(state);
  $("outlook").classList.toggle("settled", Boolean(estimate?.settled));
  renderCurve(estimate?.history ?? []);
  $("reading").hidden = !reading;
  $("reading-title").textContent = reading ? `${reading.title}. You need not wait.` : "";
  if (reading?.done) $("reading-done").value = reading.done;
  else $("reading-done").removeAttribute("value");
  $("problems").hidden = !problems.length;
  $("problems").textContent = `${problems.join(" ")} Your answers are still saved.`;
  $("labelled").textContent = `${number(state.labelled)} of ${number(state.texts)} texts labelled`;
  $("counts").hidden = !state.labels.length;
  $("shares").replaceChildren(...commonestFirst().map(shareRow));
  $("suspects").textContent = state.suspects || "";
}

// The whole page

function tell(message, isProblem = true) {
  $("notice").textContent = message;
  $("notice").classList.toggle("problem", isProblem);
}

function fail(message) {
  $("failure").hidden = !message;
  if ($("failure-text").textContent !== message) $("failure-text").textContent = message;
  $("retry").hidden = $("discard").hidden = !pending;
}

function show(next) {
  view = next;
  document.activeElement?.blur();
  render();
  if (view === "search") $("query").focus();
  if (view !== "label") {
    $("results").replaceChildren();
    renderList();
  }
}

function render() {
  const { task, last } = state;
  document.title = `${task.name} · pet label`;
  $("task").textContent = task.name;
  $("measure").textContent = task.multiLabel ? "Texts with all labels right, estimated" : "Estimated accuracy";
  $("file").textContent = task.file;
  $("command").textContent = task.command;
  $("question").textContent = task.question ?? (task.multiLabel ? "Which labels apply?" : "Which label fits?");
  $("filter").placeholder = !state.labels.length
    ? "Type the first label’s name"
    : task.takesNewLabels ? "Type to find a label, or to add one" : "Type to find a label";
  for (const name of ["label", "search", "check"]) $(`to-${name}`).setAttribute("aria-current", name === view);
  $("label").hidden = view !== "label" || !card;
  $("done").hidden = view !== "label" || Boolean(card);
  $("actions").hidden = view !== "label";
  $("list").hidden = view === "label";
  $("query").hidden = view !== "search";
  $("save").hidden = !(task.multiLabel && card);
  $("skip").hidden = $("more").hidden = !card;
  $("undo").disabled = !state.answers;
  if (card && view === "label") renderOptions();
  tell(last ? `${last.labels ? `Saved “${named(last.labels)}” for` : "Skipped"}: ${last.text}` : "", false);
  renderProgress();
}

// Keys

function enter() {
  if (view !== "label") return results[active] && open(results[active].id);
  if (card && options[active]) return choose(options[active].name);
  if (state.task.multiLabel) answer([...chosen]);
}

function escape() {
  if (view !== "label" || !$("filter").value) return leave();
  $("filter").value = "";
  $("filter").blur();
  renderOptions();
}

/** Return what a key does now, or nothing if it is for the browser. */
function command(event) {
  const { key, target } = event;
  const typing = target instanceof HTMLInputElement && (target.value !== "" || view === "search");
  if (key === "Enter" && target instanceof HTMLButtonElement && target.matches(":focus-visible")) return;
  if (pending) return { Enter: () => save(pending), Escape: forget }[key];
  if (event.ctrlKey || event.metaKey) return key === "z" && !typing ? undo : undefined;
  if (event.altKey) return;
  if (key === "Enter") return enter;
  if (key === "Escape") return escape;
  if (target !== $("text") && key === "ArrowDown") return () => activate(active + 1);
  if (target !== $("text") && key === "ArrowUp") return () => activate(Math.max(active - 1, 0));
  if (typing) return;
  if (key === "/") return () => leave("search");
  if (key === "?") return () => leave("check");
  if (view !== "label") return;
  if (key === "ArrowLeft") return undo;
  if (!card) return;
  if (key === "ArrowRight") return skip;
  // With the box in focus, a digit starts a label's name.
  if (target === $("filter")) return;
  if (key === "+") return () => $("filter").focus();
  const keyed = options.find((option) => option.key === key);
  if (keyed) return () => choose(keyed.name);
  const startsName = /^[^\d\s]$/u.test(key) || key === "Process" || key === "Dead";
  if (startsName) $("filter").focus(); // The browser then types the key into it.
}

document.addEventListener("keydown", (event) => {
  // Enter also confirms a word in an input method, as for Chinese. Safari tells only by the code.
  if (!state || event.isComposing || (event.keyCode === 229 && event.key === "Enter")) return;
  const action = command(event);
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not answer one text after another.
  if (!saving && (!event.repeat || /^Arrow(Up|Down)$/.test(event.key))) action();
});

$("filter").oninput = renderOptions;
$("query").oninput = renderList;
$("undo").onclick = undo;
$("skip").onclick = skip;
$("save").onclick = () => answer([...chosen]);
$("retry").onclick = () => save(pending);
$("discard").onclick = forget;
$("more").onclick = () => {
  expanded = true;
  renderOptions();
};
for (const name of ["label", "search", "check"]) $(`to-${name}`).onclick = () => state && leave(name);

localStorage.setItem("token", tokenOfLink);
poll();
