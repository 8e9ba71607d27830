// The server renders each view. This sends it what the user did, and returns the answer.
const error = document.querySelector("#error");
const latest = new Map();

export function report(message) {
  error.textContent = message;
  error.hidden = !message;
}

// Returns `{ html }`, `{ fault }`, or nothing if a newer request of that `kind` has overtaken it.
export async function ask(kind, path, body = {}) {
  const ticket = {};
  latest.set(kind, ticket);
  let answer;
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(body) });
    answer = response.ok ? { html: await response.text() } : { fault: (await response.json()).detail };
  } catch {
    answer = { fault: "The server did not answer, so nothing has changed here. Is it still running?" };
  }
  return latest.get(kind) === ticket ? answer : {};
}
