// A source's tag map, and the tags that wait to be placed in it.

import { change, download, fleet, schemaOf } from "./api.js";
import { h, replace } from "./dom.js";
import { count, exact, GASES, minute, short } from "./format.js";
import {
  ask,
  button,
  dropZone,
  field,
  notice,
  numberField,
  select,
  small,
  textField,
  valuesOf,
} from "./forms.js";
import { paged } from "./regions.js";
import { optionFields, reveal } from "./table-options.js";
import { unitInput } from "./unit-picker.js";
import { card, empty, exportButton, list, table, unitLink } from "./widgets.js";
import { inWords, labelOf, plainly } from "./wording.js";

const ADDRESSES = {
  opcua: "ns=2;s=TopOil",
  mqtt: "alder/t1#oil.top",
  sparkplug: "Alder/RTU1/T1/TopOil",
  modbus: "1/holding/34/float32/low_first",
  pi: "\\\\archive\\ALDER.T1.XFMR_TOT.PV",
  push: "ALDER.T1.XFMR_TOT.PV",
};
const PAGE = 25;

const optional = { required: false };
const reading = (value, unit) => (value == null ? "–" : `${short(value)} ${unit ?? ""}`);

// `sourceName` gives the source when the tag is saved, since a pushed tag may not have one yet.
async function place(protocol, sourceName, { address, unit: stated, ...stored }, then) {
  const units = (await schemaOf("Tag")).properties.quantity["x-units"];
  const rest = h("div", { class: "fields" });
  function show(quantity, own) {
    const usual = own.quantity || !stated ? "As the source says" : `As the source says: ${stated}`;
    const choices = (units[quantity] ?? []).filter(Boolean).map((one) => [one, one]);
    replace(
      rest,
      choices.length > 0 &&
        field(
          "Unit of measure",
          select({ name: "unit" }, [["", usual], ...choices], own.quantity && stated),
          `Where it says none: ${units[quantity][0] || "a plain number"}.`,
        ),
      quantity && numberField("Multiply by", "scale", own.scale ?? 1),
      quantity && numberField("Then add", "offset", own.offset ?? 0),
      (quantity in GASES || own.phase) && textField("Phase (optional)", "phase", own.phase, { maxlength: 8 }),
      quantity === "cooler_running" &&
        numberField("Its stage", "stage", own.stage ?? 1, { min: 1, max: 3, step: 1 }),
      quantity === "load_a" &&
        numberField("Its winding's voltage (kV)", "voltage_kv", own.voltage_kv, {
          ...optional,
          placeholder: "The unit's",
        }),
      quantity === "load_mw" &&
        numberField("Power factor, without Mvar", "power_factor", own.power_factor, optional),
    );
  }
  show(stored.quantity, stored);
  const quantities = [["", "Choose…"], ...Object.keys(units).map((name) => [name, labelOf(name)])];
  const onchange = ({ target }) => show(target.value, {});
  const content = [
    textField("Address", "address", address, {
      required: true,
      maxlength: 400,
      readonly: Boolean(address),
      placeholder: ADDRESSES[protocol],
    }),
    h(
      "div",
      { class: "fields" },
      field(
        "Unit",
        unitInput({ name: "asset", required: true, value: stored.asset }, true),
        "A new number makes a new unit.",
      ),
      field("Quantity", select({ name: "quantity", required: true, onchange }, quantities, stored.quantity)),
    ),
    rest,
  ];
  const outcome = { then };
  async function save(tag) {
    const source = await sourceName();
    const { new_assets, tags_added } = await change("POST", "tags", {
      query: { source },
      json: { tags: [tag] },
    });
    // A unit's former number stands for the same unit, whose tag must stay.
    if (stored.asset && stored.asset !== tag.asset && tags_added)
      await change("DELETE", "tags", { query: { source, address, asset: stored.asset } });
    outcome.done = `The tag is placed${new_assets.length ? `, on the new unit ${new_assets[0]}` : ""}.`;
  }
  return ask(stored.quantity ? "Change a tag" : "Place a tag", content, "Save", save, outcome);
}

function loadSheet(source, then) {
  const preview = h("div", { class: "stack", "aria-live": "polite" });
  const options = optionFields(["near_ids", "encoding"]);
  function send(dry_run) {
    const query = { source, dry_run, ...valuesOf(options.closest("form")) };
    return change("POST", "tags", { query, body: zone.file() });
  }
  function refused(error) {
    reveal(options.closest("form"), error);
    return notice("critical", inWords(error, options.closest("form")));
  }
  const look = async () => replace(preview, zone.file() && (await send(true).then(describe, refused)));
  options.addEventListener("change", look);
  const describe = (report) => [
    notice(
      report.rejected_count ? "warning" : "good",
      `${count(report.tags_added, "new tag")}, ${report.tags_changed} changed, ${report.unchanged} as before, ${report.left_unmapped} not filled in, ${report.rejected_count} rejected.`,
    ),
    report.new_assets.length > 0 &&
      notice("info", `New units: ${report.new_assets.slice(0, 20).join(", ")}.`),
    list([
      ...Object.entries(report.near_matches).map(([one, older]) => `“${one}” resembles “${older}”.`),
      ...report.rejected.slice(0, 20).map(({ row, reason }) => `Row ${row}: ${reason}`),
      ...report.ignored_columns.map((name) => `The column “${name}” is not used.`),
    ]),
  ];
  const zone = dropZone(
    "CSV or Excel, with the columns address, asset and quantity, and perhaps unit and scale.",
    look,
  );
  const outcome = { then };
  async function load() {
    const { tags_added, tags_changed } = await send(false);
    outcome.done = `${count(tags_added + tags_changed, "tag")} placed.`;
  }
  return ask("Load a spreadsheet", [zone, options, preview], "Place these tags", load, outcome);
}

function searched(path, query, noun, show, nothing) {
  const search = h("input", {
    type: "search",
    maxlength: 200,
    placeholder: "Search",
    "aria-label": `Search ${noun}s`,
  });
  const fetchPage = (page) => fleet(path, { ...query, search: search.value, ...page });
  const body = paged(fetchPage, PAGE, noun, show, nothing, "following");
  search.addEventListener("input", () => body.reload());
  return [search, body];
}

export function tagsCard({ name: source, protocol }, refresh) {
  const remove = ({ address, asset }) =>
    ask(
      "Remove a tag",
      h("p", {}, `${address} is no longer read for ${asset}. Its readings stay.`),
      "Remove",
      () => change("DELETE", "tags", { query: { source, address, asset } }),
      { done: "The tag is removed.", then: refresh },
    );
  const scaled = ({ unit, scale, offset }) =>
    [scale !== 1 && `× ${exact(scale)}`, offset !== 0 && `+ ${exact(offset)}`, unit && `in ${unit}`]
      .filter(Boolean)
      .join(" ");
  const columns = [
    [
      "Address",
      (one) => [h("code", {}, one.address), one.problem && notice("warning", plainly(one.problem))],
      "why",
    ],
    ["Unit", (one) => unitLink(one.asset)],
    ["Quantity", (one) => [labelOf(one.quantity), one.phase && ` ${one.phase}`, h("small", {}, scaled(one))]],
    [
      "Last value",
      (one) => [
        reading(one.last_value, one.last_unit),
        h("small", {}, one.last_time && minute(one.last_time)),
      ],
      "right",
    ],
    [
      "",
      (one) =>
        h(
          "div",
          { class: "actions" },
          small("Change", () => place(protocol, () => source, one, refresh)),
          small("Remove", () => remove(one)),
        ),
    ],
  ];
  const nothing = empty(
    "No tags",
    "Place one of those below, add one by its address, or load a spreadsheet.",
  );
  const [search, body] = searched(
    "tags",
    { source },
    "tag",
    (items) => table(columns, items, "stacked"),
    nothing,
  );
  const actions = [
    search,
    button("Add a tag", () => place(protocol, () => source, {}, refresh)),
    button("Load a spreadsheet", () => loadSheet(source, refresh)),
    exportButton(() =>
      download(`${source}-tags.xlsx`, "/v1/fleet/tags", { query: { source, format: "xlsx" } }),
    ),
  ];
  return card("Tags", { note: "Times are UTC.", actions, flush: true }, body);
}

// Where a pushed tag goes: to the one source that pushes, or else to a source named push.
async function pushSource() {
  const { items } = await fleet("sources");
  const pushing = items.filter((one) => one.protocol === "push" && one.enabled);
  if (pushing.length === 1) return pushing[0].name;
  if (!items.some((one) => one.name === "push"))
    await change("PUT", "sources/push", { json: { protocol: "push" } });
  return "push";
}

// Without a source, those of all.
export function unmappedCard(source, refresh) {
  const placeIt = ({ address, unit, source: own }) =>
    place("push", () => source?.name ?? own ?? pushSource(), { address, unit }, refresh);
  const columns = [
    ["Address", (one) => [h("code", {}, one.address), h("small", {}, one.label)], "why"],
    !source && ["Source", (one) => one.source ?? "Pushed"],
    [
      "Last seen",
      (one) => [reading(one.last_value, one.unit), h("small", {}, one.last_time && minute(one.last_time))],
      "right",
    ],
    ["", (one) => small("Place", () => placeIt(one), { "aria-label": `Place ${one.address}` }), "right"],
  ];
  const nothing = empty(
    "None",
    source?.protocol === "modbus"
      ? "Modbus cannot list its registers. Take them from the device's manual."
      : "Tags appear here as they are found or sent.",
  );
  const query = { source: source?.name };
  const [search, body] = searched(
    "unmapped-tags",
    query,
    "unmapped tag",
    (items) => table(columns, items, "stacked"),
    nothing,
  );
  const forget = button("Clear", () => change("DELETE", "unmapped-tags", { query }).then(refresh));
  return card(
    "Unmapped tags",
    { note: "Their values are not stored until they are placed.", actions: [search, forget], flush: true },
    body,
  );
}
