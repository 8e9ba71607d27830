// The field in which a value is typed. It only ever gives a value that the server has offered.
import { ask, report } from "./requests.js";

export function valueEditor(bar, targets, give) {
  const input = bar.querySelector("[name=value]"), list = bar.querySelector("#matches");
  const tokens = bar.querySelector(".members");
  let members = [], hasNew = false, searching = Promise.resolve();
  const options = () => [...list.querySelectorAll("[role=option]")];
  const highlighted = () => list.querySelector("[aria-selected=true]");
  const isSet = () => "members" in (targets()[0]?.dataset ?? {});

  function highlight(option) {
    for (const each of options()) each.ariaSelected = String(each === option);
    option?.scrollIntoView({ block: "nearest" });
  }

  async function search() {
    const { key, attribute } = targets()[0]?.dataset ?? {};
    if (!key) return;
    const { html, fault } = await ask("values", "page/review/values", { key, attribute, query: input.value });
    if (fault) report(fault);
    if (html === undefined || document.activeElement !== input) return;
    list.innerHTML = html;
    list.hidden = !list.children.length;
    input.ariaExpanded = String(!list.hidden);
    // A near match or a new value has to be chosen on purpose.
    const first = options()[0];
    if (input.value.trim() && ["known", "text"].includes(first?.dataset.kind)) highlight(first);
  }

  function showMembers() {
    tokens.replaceChildren(...members.map((member) => {
      const token = Object.assign(document.createElement("button"), { type: "button", textContent: `${member} \u00d7` });
      token.onclick = () => { members = members.filter((each) => each !== member); showMembers(); stage(); };
      return token;
    }));
  }

  const stage = (isFinal = false) => members.length && give(members.join("; "), hasNew, isFinal);

  function close() {
    [members, hasNew, input.value, list.hidden, input.ariaExpanded] = [[], false, "", true, "false"];
    list.replaceChildren();
    showMembers();
    input.blur();
  }

  function choose(option, wantsMore) {
    if (option) {
      members = [...new Set([...(isSet() ? members : []), option.dataset.value])];
      hasNew ||= option.dataset.kind === "new";
    }
    const isFinal = !(wantsMore && isSet());
    stage(isFinal);
    if (isFinal) return close();
    input.value = "";
    showMembers();
    searching = search();
  }

  async function settled() {
    for (let awaited; awaited !== searching; ) await (awaited = searching);
  }

  input.oninput = input.onfocus = () => { highlight(null); searching = search(); };
  input.onblur = () => { list.hidden = true; };
  for (const part of [list, tokens]) part.onmousedown = (event) => event.preventDefault(); // keeps the focus
  list.onclick = ({ target }) => { if (target.closest("[role=option]")) choose(target.closest("[role=option]"), true); };
  input.onkeydown = async (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") return close();
    if (event.isComposing || !(step || event.key === "Enter" || (event.key === ";" && isSet()))) return;
    event.preventDefault();
    await settled();
    const all = options();
    if (step) return highlight(all.at((Math.max(all.indexOf(highlighted()), step < 0 ? 0 : -1) + step) % all.length));
    if (highlighted() || !input.value.trim()) choose(highlighted(), event.key === ";");
  };

  function open(keepsMembers = false) {
    if (keepsMembers) members = JSON.parse(targets()[0]?.dataset.members ?? "[]");
    showMembers();
    input.focus();
  }
  return { open, close };
}
