// The dialogs that set a source or an output.

import { change, fleet } from "./api.js";
import { h, replace } from "./dom.js";
import { ask, checkField, field, numberField, select, textField } from "./forms.js";

export const PROTOCOLS = {
  opcua: "OPC UA",
  mqtt: "MQTT with JSON",
  sparkplug: "MQTT with Sparkplug B",
  modbus: "Modbus TCP",
  pi: "PI Web API",
  push: "It pushes its readings",
};
const LOGIN = ["username", "ca_certificate", "security"];
// Each protocol's usual address, and its further fields.
const FORMS = {
  opcua: [
    "opc.tcp://server:4840",
    "security",
    "username",
    "backfill_from",
    "browse",
    "poll_s",
    "server_fingerprint",
  ],
  mqtt: ["mqtts://broker:8883", "browse", "time_zone", ...LOGIN],
  sparkplug: ["mqtts://broker:8883", "browse", "rebirth", ...LOGIN],
  modbus: ["modbus://device:502", "poll_s"],
  pi: ["https://server/piwebapi", "backfill_from", "browse", "poll_s", ...LOGIN],
  push: [null],
};
const OUTPUT_FORMS = {
  mqtt: ["mqtts://broker:8883", "topic", "assets", ...LOGIN],
  opcua: ["opc.tcp://127.0.0.1:4840", "security", "assets", "client_fingerprints"],
};
const BROWSE = { opcua: "ns=2;s=Alder", mqtt: "alder/#", sparkplug: "spBv1.0/Alder/#", pi: "ALDER.*" };

const area = (label, name, value, hint) => field(label, h("textarea", { name, rows: 2 }, value), hint);

function control(name, protocol, stored) {
  const value = stored[name];
  const security =
    protocol === "opcua"
      ? { "": "Signed and encrypted", none: "None: an open server" }
      : { "": "A password needs TLS", none: "None: a password may go unencrypted" };
  return {
    security: () => field("Security", select({ name }, security, value ?? "")),
    username: () =>
      textField("User name (optional)", name, value, {}, "Its password is in a file on the server."),
    backfill_from: () =>
      textField(
        "Read the history from (UTC)",
        name,
        value?.slice(0, 10),
        { type: "date" },
        "Empty: from now on.",
      ),
    browse: () =>
      textField(
        "Look for tags under",
        name,
        value,
        { placeholder: BROWSE[protocol] },
        "Empty: everywhere, until a tag is placed.",
      ),
    poll_s: () =>
      numberField("Seconds between readings", name, value, {
        required: false,
        min: 0,
        placeholder: protocol === "opcua" ? "0.5" : "10",
      }),
    time_zone: () => textField("Zone of times without an offset", name, value, { placeholder: "UTC" }),
    rebirth: () => checkField("Ask a node to list its metrics again", name, value ?? true),
    server_fingerprint: () =>
      textField("Trusted certificate (SHA-256)", name, value, {}, "Empty: you are asked once it is seen."),
    ca_certificate: () =>
      area("Your own authority's certificate", name, value, "As PEM. Empty: the system's are trusted."),
    topic: () => textField("Topic", name, value ?? "trafolens", { required: true }),
    assets: () => area("Units", name, value?.join("\n"), "One on each line. Empty: all."),
    client_fingerprints: () =>
      area(
        "Trusted clients (SHA-256)",
        name,
        value?.join("\n"),
        "You are asked when another tries to connect.",
      ),
  }[name]();
}

const controls = ([example, ...names], protocol, stored) => [
  example &&
    textField("Address", "url", stored.url, { required: true, maxlength: 2000, placeholder: example }),
  names.map((name) => control(name, protocol, stored)),
];

// The settings among all that is known of a link, which are what may be sent back.
const settingsOf = ([, ...names], stored) =>
  Object.fromEntries(["url", "enabled", ...names].map((name) => [name, stored[name]]));

export const saveSource = (source, changes) =>
  change("PUT", `sources/${source.name}`, {
    json: { protocol: source.protocol, ...settingsOf(FORMS[source.protocol], source), ...changes },
  });

export const saveOutput = (output, changes) =>
  change("PUT", `outputs/${output.protocol}`, {
    json: { ...settingsOf(OUTPUT_FORMS[output.protocol], output), ...changes },
  });

export const sourcePath = (name) => `#/sources?name=${encodeURIComponent(name)}`;

export function editSource(stored, then) {
  const rest = h("div", { class: "fields" });
  const show = (protocol) => replace(rest, controls(FORMS[protocol], protocol, stored ?? {}));
  show(stored?.protocol ?? "opcua");
  const name = {
    required: true,
    maxlength: 64,
    pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]*",
    placeholder: "alder-scada",
  };
  const content = [
    !stored &&
      h(
        "div",
        { class: "fields" },
        textField("Name", "name", null, name, "Letters, digits and hyphens."),
        field(
          "Protocol",
          select({ name: "protocol", onchange: ({ target }) => show(target.value) }, PROTOCOLS),
        ),
      ),
    rest,
    checkField("Enabled", "enabled", stored?.enabled ?? true),
  ];
  const outcome = { done: "The source is saved.", then, kind: "wide" };
  async function save({ name, ...values }) {
    if (stored) {
      // The field shows only the day of a time that may have been given more exactly.
      if (values.backfill_from === stored.backfill_from?.slice(0, 10)) delete values.backfill_from;
      return saveSource(stored, values);
    }
    if ((await fleet("sources")).items.some((one) => one.name === name))
      throw Object.assign(new Error("There is a source of this name already."), { field: "name" });
    await change("PUT", `sources/${name}`, { json: values });
    outcome.then = () => (location.hash = sourcePath(name));
  }
  return ask(stored ? `Settings of ${stored.name}` : "Add a source", content, "Save", save, outcome);
}

export function editOutput(protocol, stored, then) {
  const lines = (text) => text?.split("\n").flatMap((line) => line.trim() || []);
  const content = [
    h("div", { class: "fields" }, controls(OUTPUT_FORMS[protocol], protocol, stored ?? {})),
    checkField("Enabled", "enabled", stored?.enabled ?? true),
  ];
  const save = ({ assets, client_fingerprints: trusted, ...values }) =>
    saveOutput({ protocol }, { ...values, assets: lines(assets), client_fingerprints: lines(trusted) });
  const title = protocol === "mqtt" ? "Publish points by MQTT" : "Serve points by OPC UA";
  return ask(title, content, "Save", save, { done: "The output is saved.", then, kind: "wide" });
}
