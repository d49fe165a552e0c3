// Peak inrush against the closing angle, from the inrush service.

import { call } from "./api.js";
import { chart } from "./charts.js";
import { h, replace } from "./dom.js";
import { number, short, words } from "./format.js";
import { field, form, notice, numberField, select } from "./forms.js";
import { card, heading, list, stat } from "./widgets.js";

function request({ flux_a, flux_b, flux_c, operation, scatter_ms, frequency_hz, ...nameplate }) {
  const fluxes = [flux_a, flux_b, flux_c];
  const given = fluxes.filter((flux) => flux != null).length;
  if (given % 3) throw new Error("Give all three fluxes, or none if they are unknown.");
  return {
    transformer: { ...nameplate, frequency_hz: Number(frequency_hz) },
    residual_flux_pu: given ? fluxes : null,
    breaker: { operation, scatter_ms },
  };
}

function result(advice) {
  const { curve, peak_if_wrong: wrong } = advice;
  const amperes = (current) => (current ? `${number(current)} A peak` : "");
  const lines = [
    {
      name: advice.residual_flux_pu ? "Without errors" : "Mean over all fluxes",
      values: curve.peak_current_pu,
      style: "first",
    },
    {
      name: "95th percentile, with scatter and flux error",
      values: curve.peak_current_p95_pu,
      style: "second",
    },
  ];
  const rules = [{ name: "Rated current, and the advised angle", y: 1 }, { x: curve.advised_angle_deg }];
  const assumed = advice.unit.assumed.map(
    (one) => `${one.field} = ${typeof one.value === "number" ? short(one.value) : one.value}. ${one.reason}`,
  );
  return [
    h(
      "div",
      { class: "stats" },
      stat(
        "Close at",
        `${number(advice.closing_angle_deg)}°`,
        `pole delays ${advice.pole_delay_deg.map((delay) => `${number(delay)}°`).join(", ")}`,
      ),
      stat("Peak current", `${number(advice.peak_current_pu, 2)} pu`, amperes(advice.peak_current_a)),
      stat(
        "95th percentile",
        `${number(advice.peak_current_p95_pu, 2)} pu`,
        advice.below_rated ? "under rated current" : "above rated current",
      ),
      stat("Closing at random", `${number(advice.random_closing_mean_pu, 2)} pu`, "on average"),
    ),
    advice.warnings.map((warning) => notice("warning", warning.message)),
    card(
      "Inrush curve",
      {},
      chart({
        title: "Peak against closing angle",
        unit: "pu",
        xUnit: "°",
        x: curve.angle_deg,
        xTicks: [0, 90, 180, 270, 360],
        zero: true,
        height: 280,
        lines,
        rules,
      }),
    ),
    h(
      "div",
      { class: "halves" },
      card(
        "Check on site",
        {
          note:
            wrong &&
            `With the flux's sign reversed, this closing gives ${number(wrong.polarity_reversed_pu, 1)} pu.`,
        },
        list(Object.entries(advice.conventions).map(([name, text]) => `${words(name)}: ${text}`)),
      ),
      card("Assumed", {}, list(assumed)),
    ),
  ];
}

export function inrushPage() {
  const output = h("div", { class: "stack" });
  const flux = (phase, value) =>
    numberField(`Flux ${phase} (pu)`, `flux_${phase}`, value, { required: false, min: -1, max: 1 });
  const fields = h(
    "div",
    { class: "fields" },
    [numberField("Rating (MVA)", "rated_mva", 40), numberField("Voltage (kV)", "rated_kv", 110)],
    field("Vector group", h("input", { name: "vector_group", value: "YNd11", required: true })),
    numberField("Impedance (%)", "impedance_percent", 12),
    field("Frequency", select({ name: "frequency_hz" }, { 50: "50 Hz", 60: "60 Hz" })),
    [flux("a", 0.6), flux("b", -0.4), flux("c", -0.2)],
    field("Breaker", select({ name: "operation" }, { gang: "Gang", independent: "Independent poles" })),
    numberField("Scatter (ms)", "scatter_ms", 0.3, { min: 0 }),
  );
  const advise = async (values) => {
    replace(output);
    replace(output, result(await call("POST", "/v1/inrush/recommend", { json: request(values) })));
  };
  return [
    heading("Inrush", "When to close the breaker, checked by simulation."),
    card(
      "Transformer and breaker",
      { note: "These values are an example. Leave the remanent fluxes empty if they are unknown." },
      form(fields, "Find the closing angle", advise),
    ),
    output,
  ];
}
