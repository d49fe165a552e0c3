// What a person can say about a table: the field of each column, and whatever else the server may ask.

import { call } from "./api.js";
import { h } from "./dom.js";
import { field, numberField, select, textField } from "./forms.js";
import { unitField } from "./unit-picker.js";
import { table } from "./widgets.js";
import { labelOf } from "./wording.js";

const UNUSED = "ignore";
const choice = (label, choices) => (name) =>
  field(label, select({ name }, { "": "Ask me if it matters", ...choices }));
const OPTIONS = {
  asset: (name) => unitField("Unit, if the file names none", name, false),
  date_order: choice("Dates such as 01/02/2024", {
    day_first: "Day first",
    month_first: "Month first",
    year_first: "Year first, as in 24/02/01",
  }),
  furan_unit: choice("Unit of furfural", { ppb: "ppb", ppm: "ppm" }),
  gas_unit: choice("Unit of the fault gases", { ppm: "ppm", percent: "Per cent by volume" }),
  load_unit: choice("Unit of the load", {
    pu: "Per unit",
    percent: "Per cent",
    MVA: "MVA",
    kVA: "kVA",
    MW: "MW",
    kW: "kW",
  }),
  near_ids: choice("Numbers such as 007 and 7", { same: "The same unit", distinct: "Distinct units" }),
  shared_ids: choice("One number at two sites", {
    separate: "Separate units",
    moved: "One unit that has moved",
  }),
  power_factor: (name) => numberField("Power factor, for MW alone", name, null, { required: false }),
  time_zone: (name) =>
    textField("Time zone, if the times have none", name, null, { placeholder: "UTC, or Europe/Brussels" }),
  encoding: (name) => textField("Encoding, if letters are wrong", name, null, { placeholder: "cp1251" }),
};

// They stay folded away until one is asked for.
export const optionFields = (names) =>
  h(
    "details",
    {},
    h("summary", {}, "Say more about the file"),
    h(
      "div",
      { class: "fields" },
      names.map((name) => OPTIONS[name](name)),
    ),
  );

export function reveal(form, error) {
  const named = [...form.elements].filter(
    ({ name }) =>
      name && (name === error.field || error.message.includes(name.includes("_") ? name : `with ${name}`)),
  );
  for (const control of named) control.closest("details")?.setAttribute("open", "");
}

// Null for a file that is no table. Its own error comes with the attempt to read it.
export const surveyOf = (kind, file, encoding) =>
  call("POST", "/v1/fleet/imports/columns", { query: { kind, encoding }, body: file }).catch(() => null);

// `mapping` gets the person's choices. `readAs` is the server's last word, if it has read the file.
export function columnTable({ columns, fields }, readAs, mapping, onchange) {
  function choose({ heading, field: guess }) {
    const isMapped = Object.hasOwn(mapping, heading);
    const read = isMapped ? (mapping[heading] ?? UNUSED) : readAs ? readAs[heading] : guess;
    const named = [...new Set([read, ...fields])]
      .filter((name) => name && name !== UNUSED)
      .map((name) => [name, labelOf(name)]);
    const options = [...(read ? [] : [["", "Not used"]]), [UNUSED, "Do not use"], ...named];
    const set = ({ target }) => (
      (mapping[heading] = target.value === UNUSED ? null : target.value),
      onchange()
    );
    return select({ "aria-label": `Read ${heading} as`, onchange: set }, options, read ?? "");
  }
  return table(
    [
      ["Heading", (column) => h("b", {}, column.heading)],
      ["First cells", (column) => h("span", { class: "muted" }, column.cells.join(" · ")), "why"],
      ["Read as", choose],
    ],
    columns,
    "stacked",
  );
}

export const asOption = (mapping) => (Object.keys(mapping).length ? JSON.stringify(mapping) : null);
