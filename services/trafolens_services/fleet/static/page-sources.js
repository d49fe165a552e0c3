// The plant's systems: where readings come from, and where points go.

import { change, fleet } from "./api.js";
import { h } from "./dom.js";
import { minute, number } from "./format.js";
import { ask, button, notice, small } from "./forms.js";
import { region } from "./regions.js";
import { editOutput, editSource, PROTOCOLS, saveOutput, saveSource, sourcePath } from "./source-forms.js";
import { tagsCard, unmappedCard } from "./source-tags.js";
import { card, empty, heading, stat, table, tag } from "./widgets.js";
import { plainly } from "./wording.js";

const STATES = {
  connected: ["Connected", "good"],
  connecting: ["Connecting", "info"],
  failing: ["Failing", "critical"],
  waiting: ["Waiting for the connector", "warning"],
  passive: ["Takes pushes", ""],
  disabled: ["Disabled", ""],
};
const OUTPUTS = { mqtt: "MQTT", opcua: "OPC UA server" };

const stateTag = ({ state }) => tag(...STATES[state]);
const inPairs = (fingerprint) => h("code", {}, fingerprint.toUpperCase().match(/../g).join(" "));
const refresh = () =>
  Promise.all([...document.querySelectorAll("main .following")].map((one) => one.reload()));

const errorOf = ({ state, error, error_at }) =>
  error && [
    state !== "failing" && `Last error, at ${minute(error_at)} UTC: `,
    plainly(error.replace(/ as server_fingerprint| to client_fingerprints/, "")),
  ];

function trustButton(whose, fingerprint, save) {
  const content = [
    h("p", {}, `Trust it only if the ${whose} itself shows this SHA-256 fingerprint of its certificate:`),
    h("p", {}, inPairs(fingerprint)),
  ];
  const outcome = { done: "The certificate is trusted.", then: refresh };
  return small("Trust its certificate…", () =>
    ask(`Trust this ${whose}`, content, "Trust it", save, outcome),
  );
}

function sourcesCard() {
  const columns = [
    [
      "Source",
      (one) => [
        h("a", { class: "name", href: sourcePath(one.name) }, one.name),
        h("small", {}, PROTOCOLS[one.protocol]),
      ],
    ],
    ["State", (one) => [stateTag(one), one.state === "failing" && h("small", {}, errorOf(one))], "why"],
    [
      "Tags",
      (one) => [number(one.tag_count), one.tags_failing > 0 && tag(`${one.tags_failing} failing`, "warning")],
    ],
    ["Last value (UTC)", (one) => minute(one.last_time), "right"],
  ];
  const body = region(async () => {
    const { items } = await fleet("sources");
    return items.length
      ? table(columns, items, "stacked")
      : empty("No sources", "Nothing is read until you add one.");
  }, "following");
  return card("Sources", { flush: true }, body);
}

function outputsCard() {
  const details = (one) => [
    one.state ? stateTag(one) : tag("Off"),
    h("small", {}, one.url),
    h("small", {}, errorOf(one)),
    one.security !== "none" &&
      one.own_fingerprint &&
      h("small", {}, "Our certificate: ", inPairs(one.own_fingerprint)),
  ];
  const actions = (one) =>
    h(
      "div",
      { class: "actions" },
      one.offered_fingerprint &&
        trustButton("client", one.offered_fingerprint, () =>
          saveOutput(one, { client_fingerprints: [...one.client_fingerprints, one.offered_fingerprint] }),
        ),
      small(one.state ? "Settings" : "Switch on", () => editOutput(one.protocol, one.state && one, refresh)),
    );
  const columns = [
    ["Output", (one) => OUTPUTS[one.protocol]],
    ["State", details, "why"],
    ["", actions],
  ];
  const body = region(async () => {
    const { items } = await fleet("outputs");
    const rows = Object.keys(OUTPUTS).map(
      (protocol) => items.find((one) => one.protocol === protocol) ?? { protocol },
    );
    return table(columns, rows, "stacked");
  }, "following");
  const note =
    "Each unit's index, gas status, worst alert, hot spot and permissible load, for the control room.";
  return card("Outputs", { note, flush: true }, body);
}

// The list has all but the tags, of which a source may have thousands.
async function sourceNamed(name) {
  const found = (await fleet("sources")).items.find((one) => one.name === name);
  if (!found) throw new Error("There is no such source.");
  return found;
}

function stateOf(name) {
  return region(async () => {
    const source = await sourceNamed(name);
    const { state, error, offered_fingerprint: offered, own_fingerprint: own } = source;
    const [date, time] = minute(source.last_time).split(" ");
    const trust = () => saveSource(source, { server_fingerprint: offered });
    return h(
      "div",
      { class: "stack" },
      h(
        "div",
        { class: "stats" },
        stat("State", stateTag(source)),
        stat("Last value", time ?? date, time && `${date} UTC`),
        stat("Values stored", number(source.values_stored), `${number(source.values_rejected)} rejected`),
        stat("Tags", number(source.tag_count), `${number(source.tags_failing)} failing`),
      ),
      error &&
        h(
          "div",
          { class: "decision" },
          notice(state === "failing" ? "critical" : "info", errorOf(source)),
          offered && state === "failing" && trustButton("server", offered, trust),
        ),
      own &&
        !offered &&
        state === "failing" &&
        h("p", { class: "muted" }, "Our own certificate: ", inPairs(own)),
    );
  }, "following");
}

async function sourcePage(name) {
  const source = await sourceNamed(name);
  const remove = () =>
    ask(
      `Delete ${name}`,
      h("p", {}, "Its tag map goes with it. The readings that it gave stay."),
      "Delete",
      () => change("DELETE", `sources/${name}`),
      { done: "The source is deleted.", then: () => (location.hash = "#/sources") },
    );
  return [
    heading(
      name,
      [PROTOCOLS[source.protocol], source.url && ` at ${source.url}`],
      button("Settings", async () =>
        editSource(await sourceNamed(name), () => document.querySelector("main .page").reload()),
      ),
      button("Delete", remove),
    ),
    stateOf(name),
    tagsCard(source, refresh),
    unmappedCard(source, refresh),
  ];
}

export function sourcesPage(query) {
  if (query.get("name")) return sourcePage(query.get("name"));
  return [
    heading(
      "Sources",
      "The plant's systems that readings come from. Nothing is ever written to them.",
      button("Add a source", () => editSource(), { class: "button primary" }),
    ),
    sourcesCard(),
    unmappedCard(null, refresh),
    outputsCard(),
  ];
}
