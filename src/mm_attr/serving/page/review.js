// The review view. Answers are marked on the screen, and accepting it saves them as one step.
import { valueEditor } from "./editor.js";
import { ask, report } from "./requests.js";

const SEEN_AFTER_MS = 300; // a second click or key that comes sooner was meant for the last screen
const SEEN_PIXELS = 50, POLL_MS = 1500;

export function review(section) {
  const result = section.querySelector(".result"), bar = section.querySelector(".bar");
  const reviewer = (localStorage.reviewer ??= crypto.getRandomValues(new Uint32Array(2)).join("-"));
  const view = { mode: "grid", status: "open", attribute: "", category: "", search: "", page: 0 };
  const marks = new Map();
  let cursor, busy = false, hasSeenAll = false, shownAt = 0, poll, typing;

  const cells = () => [...result.querySelectorAll("[data-cell]")];
  const picked = () => cells().filter((cell) => cell.classList.contains("picked"));
  const say = (message) => { bar.querySelector("[role=status]").textContent = message; };

  // A value goes to the picked cells of one attribute, or else to the cell at the cursor.
  function targets() {
    const chosen = picked().length ? picked() : [cursor].filter(Boolean);
    const { attribute } = (chosen.includes(cursor) ? cursor : chosen[0])?.dataset ?? {};
    return chosen.filter((cell) => cell.dataset.attribute === attribute);
  }

  function answer(cell) {
    const { key, attribute, value, seen, state } = cell.dataset;
    const about = { key, attribute, seen: Number(seen) };
    if (marks.has(cell)) return { ...about, ...marks.get(cell) };
    if (cell.classList.contains("picked") && value && state !== "given") return { ...about, kind: "rejected", value };
    if ("asked" in cell.dataset) return { ...about, kind: value ? "decided" : "skipped", value };
  }

  function redraw() {
    for (const cell of cells()) cell.classList.toggle("cursor", cell === cursor);
    const said = cells().map(answer).filter(Boolean), accept = bar.querySelector("[data-action=accept]");
    const decided = said.filter(({ kind }) => kind === "decided").length;
    accept.firstChild.textContent = result.querySelector("[data-asked]") && decided ? `Accept ${decided}` : "Save";
    accept.disabled = !said.length;
    for (const control of bar.querySelectorAll("input, [data-action=none], [data-action=skip]")) control.disabled = !cursor;
    bar.querySelector("input").placeholder = picked().length > 1 ? `Type a value for the ${targets().length} picked` : "Type a value";
  }

  async function send(action, extra) {
    busy = true;
    const { html, fault } = await ask("review", `page/review/${action}`, { reviewer, view, ...extra });
    if (html === undefined && !fault) return false;
    busy = false;
    report(fault ?? "");
    if (fault) return false;
    result.innerHTML = html;
    marks.clear();
    [cursor, shownAt] = [cells()[0], performance.now()];
    const { message, undo } = result.querySelector(".screen").dataset;
    say(message);
    bar.querySelector("[data-action=undo]").disabled = undo !== "true";
    redraw();
    scrollTo(0, 0);
    hasSeenAll = false;
    watch();
    return true;
  }

  // While it learns, the counts change. The cells on the screen never do.
  function watch() {
    clearTimeout(poll);
    const { learning, left } = result.querySelector(".progress").dataset;
    if (learning !== "true" && (cursor || left === "0")) return;
    poll = setTimeout(async () => {
      if (!cursor && !busy && view.status === "open" && !result.querySelector("[data-overrule]")) return send("show");
      const { html } = await ask("progress", "page/review/progress");
      if (html) { result.querySelector(".progress").outerHTML = html; watch(); }
    }, POLL_MS);
  }

  function noteWhatIsSeen() {
    const last = [...result.querySelectorAll(".card[data-asked]")].at(-1);
    return (hasSeenAll ||= !last || last.getBoundingClientRect().top + SEEN_PIXELS < bar.getBoundingClientRect().top);
  }

  const isReady = () => !busy && performance.now() - shownAt > SEEN_AFTER_MS;

  function mark(chosen, given, isFinal = true) {
    if (busy || (view.mode === "cell" && !(isFinal && isReady()))) return;
    for (const cell of chosen) {
      marks.set(cell, given);
      cell.classList.add("marked");
      cell.classList.toggle("picked", !isFinal && cell.classList.contains("picked"));
      const shown = cell.querySelector(".answer");
      if (shown) shown.textContent = given.kind === "skipped" ? "Skipped" : given.value || "Does not apply";
    }
    redraw();
    if (view.mode === "cell") actions.accept();
  }

  function pick(cell, isPicked = !cell.classList.contains("picked") && !marks.has(cell)) {
    if (view.mode === "cell") return;
    marks.delete(cell);
    cell.classList.remove("marked");
    cell.classList.toggle("picked", isPicked);
    cell.querySelector(".answer").textContent = "";
    cursor = cell;
    redraw();
  }

  const editor = valueEditor(bar, targets, (value, is_new, isFinal) => mark(targets(), { kind: "decided", value, is_new }, isFinal));
  const actions = {
    accept() {
      const said = cells().map(answer).filter(Boolean);
      if (!isReady() || !said.length) return;
      editor.close();
      if (noteWhatIsSeen()) return send("decide", { said });
      say("There is more below. Accept when you have seen it all.");
      scrollBy(0, 0.8 * bar.getBoundingClientRect().top);
    },
    undo: () => isReady() && send("undo"),
    none: () => mark(targets(), { kind: "decided", value: "" }),
    skip: () => mark(targets(), { kind: "skipped", value: "" }),
    edit(button) {
      for (const cell of picked()) cell.classList.remove("picked");
      cursor = button.closest("[data-cell]");
      redraw();
      editor.open(true);
    },
    pickAll(button) {
      const group = [...button.closest(".group").querySelectorAll("[data-cell]")];
      const isPicked = !group.every((cell) => picked().includes(cell));
      for (const cell of group) pick(cell, isPicked);
    },
    async finish() {
      if (busy) return;
      say("Learning from the last decisions, and writing the catalogue\u2026");
      if (await send("finish")) Object.assign(document.createElement("a"), { href: "page/review/finished", download: "" }).click();
      else say("");
    },
  };

  function change(fields) {
    Object.assign(view, { page: 0 }, fields);
    editor.close();
    send("show");
  }

  function move(key) {
    const all = cells(), step = ["ArrowRight", "ArrowDown"].includes(key) ? 1 : -1;
    const from = cursor.getBoundingClientRect();
    const distance = (cell) => {
      const { top, left } = cell.getBoundingClientRect();
      return step * (top - from.top) > 1 ? 10 * Math.abs(top - from.top) + Math.abs(left - from.left) : Infinity;
    };
    const next = ["ArrowLeft", "ArrowRight"].includes(key)
      ? all[all.indexOf(cursor) + step]
      : all.filter((cell) => distance(cell) < Infinity).sort((a, b) => distance(a) - distance(b))[0];
    cursor = next ?? cursor;
    cursor.scrollIntoView({ block: "nearest" });
    redraw();
  }

  section.onclick = ({ target, detail }) => {
    const button = target.closest("button"), cell = target.closest("[data-cell]");
    if (detail > 1) return; // the rest of a double click
    const { action, offer, filter, page, overrule } = button?.dataset ?? {};
    if (detail) button?.blur(); // so that Enter accepts, and does not press it again
    if (action) actions[action](button);
    else if (offer) mark([(cursor = cell)], { kind: "decided", value: offer });
    else if (filter) change({ attribute: filter === view.attribute ? "" : filter });
    else if (page) change({ page: Number(page) });
    else if (overrule && !busy) send("decide", { said: [JSON.parse(overrule)] });
    else if (cell) pick(cell);
  };
  section.onchange = ({ target }) => {
    if (!target.matches("select")) return;
    target.blur();
    change({ [target.name]: target.value });
  };
  section.querySelector("[name=search]").oninput = ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(() => change({ search: target.value }), 200);
  };

  addEventListener("keydown", (event) => {
    const { key, code, target, altKey } = event, hasControl = event.ctrlKey || event.metaKey;
    if (section.hidden || event.defaultPrevented) return;
    if (target.matches("[name=search]") && ["Enter", "Escape"].includes(key)) return target.blur();
    const isCommand = target.matches("button, summary, a:not([aria-current=true])") && ["Enter", " "].includes(key);
    if (target.matches("input, select") || isCommand) return;
    const offer = cursor?.querySelectorAll("[data-offer]")[code.match(/^Digit(\d)/)?.[1] - 1];
    let act;
    if (hasControl && !altKey) act = key === "z" && actions.undo;
    else if (altKey && !hasControl) act = offer ? () => offer.click() : { KeyN: actions.none, KeyS: actions.skip }[code];
    else if (key === "Enter") act = actions.accept;
    else if (key === " ") act = cursor && (() => pick(cursor));
    else if (key.startsWith("Arrow")) act = cursor && (() => move(key));
    else if (key.length === 1 || ["Dead", "Process"].includes(key)) return editor.open(); // which gets this key
    if (!act) return;
    event.preventDefault();
    if (!event.repeat || key.startsWith("Arrow")) act();
  });
  addEventListener("scroll", noteWhatIsSeen);
  addEventListener("beforeunload", (event) => { if (marks.size) event.preventDefault(); });
  for (const field of section.querySelectorAll(".tools [name]")) view[field.name] = field.value; // a reload keeps them
  send("show");
}
