// The Try and Search views, and moving between the views.
import { ask, report } from "./requests.js";
import { review } from "./review.js";

async function show(section, path, body) {
  const { html, fault } = await ask(section, path, body);
  if (html === undefined && !fault) return;
  report(fault ?? "");
  section.querySelector(".result").innerHTML = html ?? "";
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

  review,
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
for (const details of document.querySelectorAll("form details")) details.open = innerWidth > 640;
for (const section of sections) views[section.id](section);
route();
