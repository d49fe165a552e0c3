// The API's names and messages, in the words of the page.

import { GASES, words } from "./format.js";

const UNITS = {
  mg_koh_g: "mg KOH/g", mn_m: "mN/m", percent: "%", years: "years", hours: "h", ppm: "ppm", mva: "MVA", deg: "°", kv: "kV",
  km: "km", pu: "pu", ms: "ms", hz: "Hz", c: "°C", k: "K", m: "m", s: "s", h: "h", a: "A",
}; // prettier-ignore
const LABELS = {
  ...GASES,
  o2: "O₂",
  n2: "N₂",
  dp: "DP",
  id: "Equipment number",
  asset: "Unit",
  serial: "Serial number",
  dga_model: "Gas model",
  oltc_model: "Tap-changer model",
  oil_c: "Oil temperature (°C)",
  astm_d877_kv: "Breakdown, ASTM D877 (kV)",
  astm_d1816_1mm_kv: "Breakdown, ASTM D1816 at 1 mm (kV)",
  astm_d1816_2mm_kv: "Breakdown, ASTM D1816 at 2 mm (kV)",
  breakdown_kv: "Breakdown, IEC 60156 (kV)",
  power_factor_25c_percent: "Power factor at 25 °C (%)",
  power_factor_100c_percent: "Power factor at 100 °C (%)",
  tan_delta_90c_pu: "Tan δ at 90 °C",
  pcb_ppm: "PCB (ppm)",
  water_rs_percent: "Water's relative saturation (%)",
  load_mw: "Load (MW)",
  load_mvar: "Load (Mvar)",
};

export function labelOf(name) {
  const unit = Object.keys(UNITS).find((ending) => name.endsWith(`_${ending}`));
  return LABELS[name] ?? (unit ? `${words(name.slice(0, -unit.length - 1))} (${UNITS[unit]})` : words(name));
}

function controlOf(name, form) {
  const named = [...(form?.elements ?? [])].filter((control) => control.name);
  return (
    named.find((one) => one.name === name) ??
    named.find((one) => name.endsWith(`.${one.name}`) || one.name.endsWith(`.${name}`))
  );
}

const captionOf = (control) => control?.closest("label")?.querySelector("span")?.textContent;

// Users' own text stands in “quotes”, and stays as it is.
export const plainly = (text, form) =>
  text
    .replace(/\s*(GET|POST|PUT|PATCH|DELETE) \/v1\/[^.]*\.|\s*[^.]*\/(v1|docs)\b[^.]*\./g, "")
    .replace(/String should match pattern '.*'\./, "It has a character or a form that is not allowed here.")
    .replace(
      /Set columns=\{.*?\} with the gas that it holds, or with null if it is none/,
      "Choose its gas under Columns, or not to use it",
    )
    .replace(
      /(the option )?columns(=\{.*?\})|the option columns|(?<=with )columns\b/g,
      "its field under Columns",
    )
    .replace(/\b(?:ch4|c2h[246]|co2?|h2)(?='s)/g, (gas) => GASES[gas])
    .replace(/with null/g, "not to use it")
    .replace(/\b(Input|String) should/g, "It should")
    .replace(/“[^”]*”|\b[a-z][a-z0-9]*(_[a-z0-9]+)+\b/g, (name) =>
      name.startsWith("“") ? name : `“${captionOf(controlOf(name, form)) ?? labelOf(name)}”`,
    )
    .trim();

export function inWords({ message, field }, form) {
  const caption = field && captionOf(controlOf(field, form));
  const rest = plainly(field ? message.replace(`${field}: `, "") : message, form);
  if (caption) controlOf(field, form).focus();
  return caption && !rest.includes(caption) ? `${caption}: ${rest}` : rest;
}
