// The server renders each view. This sends it what the user did, and shows the answer.
const error = document.querySelector("#error");
const latest = new Map();

function report(message) {
  error.textContent = message;
  error.hidden = !message;
}

async function show(section, path, body) {
  const ticket = {};
  latest.set(section, ticket);
  let html, fault;
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(body ?? {}) });
    if (response.ok) html = await response.text();
    else fault = (await response.json()).detail;
  } catch {
    fault = "The server did not answer, so nothing has changed here. Is it still running?";
  }
  if (latest.get(section) !== ticket) return; // a newer request has overtaken this one
  report(fault ?? "");
  if (!fault || section.id !== "review") section.querySelector(".result").innerHTML = html ?? "";
}

function chosen(section, name) {
  const fields = [...section.querySelectorAll(`[data-${name}]`)].filter((field) => field.value);
  return Object.fromEntries(fields.map((field) => [field.dataset[name], field.value]));
}

// Calls `update` with the photo in base64, or with null when it is removed.
function watchPhoto(section, update) {
  const [input, label, clear] = section.querySelectorAll(".drop input, .drop span, .drop button");
  const prompt = label.textContent;
  function take(file) {
    label.textContent = file?.name ?? prompt;
    clear.hidden = !file;
    if (!file) return update(null);
    const reader = new FileReader();
    reader.onload = () => update(reader.result.split(",")[1]);
    reader.readAsDataURL(file);
  }
  input.onchange = () => take(input.files[0]);
  clear.onclick = () => { input.value = ""; take(); };
  section.ondragover = (event) => event.preventDefault();
  section.ondrop = (event) => { event.preventDefault(); take(event.dataTransfer.files[0]); };
}

const views = {
  try(section) {
    const form = section.querySelector("form");
    let photo = null, attribute = null, timer;
    function update() {
      const title = form.elements.title.value;
      show(section, "page/try", { title, photo, attribute, known: chosen(section, "known") });
    }
    watchPhoto(section, (next) => { photo = next; update(); });
    form.oninput = () => { clearTimeout(timer); timer = setTimeout(update, 150); };
    section.onclick = ({ target }) => {
      const row = target.closest("[data-attribute]");
      if (row) { attribute = row.dataset.attribute; update(); }
    };
  },

  search(section) {
    const form = section.querySelector("form");
    let photo = null;
    function update() {
      const text = form.elements.text.value.trim();
      if (text || photo) show(section, "page/search", { text, photo, top: 36, where: chosen(section, "where") });
      else section.querySelector(".result").replaceChildren();
    }
    watchPhoto(section, (next) => { photo = next; update(); });
    form.onsubmit = update;
    form.onchange = ({ target }) => { if (target.matches("select")) update(); };
  },

  review(section) {
    let busy = false; // a key that comes early must not decide a cell that nobody has seen
    async function act(action, body) {
      if (busy) return;
      busy = true;
      await show(section, `page/review/${action}`, body);
      busy = false;
    }
    function decide(value) {
      const { key, attribute } = section.querySelector("[data-key]").dataset;
      act("decide", { key, attribute, value });
    }
    section.onclick = ({ target }) => {
      const { value, skip, action } = target.closest("button")?.dataset ?? {};
      if (action) act(action);
      else if (value !== undefined || skip !== undefined) decide(value ?? null);
    };
    section.onsubmit = ({ target }) => decide(target.elements.other.value);
    addEventListener("keydown", (event) => {
      if (section.hidden || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.target.matches("input")) return event.key === "Escape" && event.target.blur();
      if (event.key === "Enter" && event.target.matches("button, a:not([aria-current=true])")) return;
      const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
      const control = [...section.querySelectorAll("[data-keys]")].find((c) => c.dataset.keys.split(" ").includes(key));
      if (!control) return;
      event.preventDefault();
      control.matches("input") ? control.focus() : control.click();
    });
    act("show");
  },
};

const sections = [...document.querySelectorAll("section")];

function route() {
  const fallback = document.querySelector("#review") ?? sections[0];
  const current = sections.find((section) => `#${section.id}` === location.hash) ?? fallback;
  for (const section of sections) {
    section.hidden = section !== current;
    document.querySelector(`nav [href="#${section.id}"]`).ariaCurrent = String(section === current);
  }
  report("");
  scrollTo(0, 0);
}

addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", route);
// On a phone, the fields would push the results off the screen.
for (const details of document.querySelectorAll("details")) details.open = innerWidth > 640;
for (const section of sections) views[section.id](section);
route();
