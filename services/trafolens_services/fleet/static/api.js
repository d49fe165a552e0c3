// Calls to the services, all on this origin. The key lasts as long as the tab.

import { h } from "./dom.js";
import { dialog, field } from "./forms.js";

const KEY = "trafolens-key";
let asking = null;

export function askForKey(reason) {
  const input = h("input", { name: "key", type: "password", autocomplete: "off", pattern: "\\s*[!-~]*\\s*" });
  const help = h(
    "p",
    { class: "muted" },
    reason,
    " An administrator makes one with ",
    h("code", {}, "trafolens keys create"),
    ".",
  );
  const keep = () => sessionStorage.setItem(KEY, input.value.trim());
  asking ??= dialog("API key", [help, field("Key", input)], "Use this key", keep).finally(
    () => (asking = null),
  );
  return asking;
}

async function send(method, path, { query = {}, json, body } = {}) {
  const search = new URLSearchParams(
    Object.entries(query).filter(([, value]) => value != null && value !== ""),
  );
  for (;;) {
    const key = sessionStorage.getItem(KEY);
    const options = {
      method,
      headers: key ? { authorization: `Bearer ${key}` } : {},
      body: json ? JSON.stringify(json) : body,
    };
    const response = await fetch(search.size ? `${path}?${search}` : path, options).catch(() => {
      throw new Error("The server does not answer. Check that it is running, then try again.");
    });
    if (response.ok) return response;
    const reason = key ? "That key was refused." : "This server needs a key.";
    if (response.status === 401 && (key !== sessionStorage.getItem(KEY) || (await askForKey(reason))))
      continue;
    const problem = await response.json().catch(() => ({}));
    const detail = response.status === 401 ? "This server needs an API key." : problem.detail;
    throw Object.assign(new Error(detail ?? `The server answered ${response.status}.`), {
      status: response.status,
    });
  }
}

export const call = async (method, path, options) => (await send(method, path, options)).json();
export const get = (path, query) => call("GET", path, { query });
export const fleet = (path, query) => get(`/v1/fleet/${path}`, query);

// A plain link or image could not carry the key.
export async function fileUrl(path, query) {
  const url = URL.createObjectURL(await (await send("GET", path, { query })).blob());
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
  return url;
}

export async function download(table, query = {}) {
  h("a", {
    href: await fileUrl("/v1/fleet/exports", { table, ...query }),
    download: `${table}.${query.format ?? "csv"}`,
  }).click();
}

export const changed = () => dispatchEvent(new Event("fleetchanged"));
