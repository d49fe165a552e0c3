// Line charts in SVG, drawn at their true size. The pointer or the arrow keys read values off them.

import { h, replace, s } from "./dom.js";
import { day, minute, short } from "./format.js";

const DAY_MS = 86_400_000;
const MARGIN = { left: 46, right: 14, top: 10, bottom: 24 };
const finite = (values) => values.filter((value) => value != null);

function roundTicks(low, high, count, whole = false) {
  const rough = (high - low || Math.abs(high) || 1) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max([1, 2, 5, 10].find((factor) => factor * power >= rough) * power, whole ? 1 : 0);
  const first = Math.floor(low / step + 1e-9);
  const last = Math.max(Math.ceil(high / step - 1e-9), first + 1);
  return Array.from({ length: last - first + 1 }, (_, n) => Number(((first + n) * step).toPrecision(12)));
}

function timeTicks(low, high, count) {
  const days = (high - low) / DAY_MS;
  const label = (time, options) => [
    time,
    new Date(time).toLocaleString("en-GB", { timeZone: "UTC", ...options }),
  ];
  if (days < 2)
    return roundTicks(low / 3.6e6, high / 3.6e6, count, true).map((hour) =>
      label(hour * 3.6e6, { timeStyle: "short" }),
    );
  const stepMs = DAY_MS * [1, 2, 3, 7, 14, 21, 28].find((step) => days / step <= count);
  if (stepMs)
    return Array.from({ length: count + 1 }, (_, n) =>
      label((Math.ceil(low / stepMs) + n) * stepMs, { day: "numeric", month: "short" }),
    );
  const months = [1, 2, 3, 6, 12, 24, 60, 120, 600].find((step) => days / 30.4 / step <= count) ?? 1200;
  const first = Math.floor((new Date(low).getUTCFullYear() * 12 + new Date(low).getUTCMonth()) / months);
  const options = months < 12 ? { month: "short", year: "2-digit" } : { year: "numeric" };
  return Array.from({ length: count + 2 }, (_, n) =>
    label(Date.UTC(2000, (first + n) * months - 24_000), options),
  );
}

// Runs of consecutive positions that have a value, so that a gap in the data is a gap in the line.
function runs(values) {
  const found = [[]];
  values.forEach((value, n) => (value == null ? found.push([]) : found.at(-1).push(n)));
  return found.filter((run) => run.length);
}

function legend(lines, band, rules) {
  const key = (name, mark) =>
    h("li", {}, s("svg", { width: 22, height: 10, "aria-hidden": "true" }, mark), name);
  const stroke = (kind) => s("path", { class: kind, d: "M0 5h22" });
  return h(
    "ul",
    { class: "legend" },
    lines.map((line) => key(line.name, stroke(`line ${line.style}`))),
    band && key(band.name, s("rect", { class: "band", width: 22, height: 10 })),
    rules.filter((rule) => rule.name).map((rule) => key(rule.name, stroke("rule"))),
  );
}

/**
 * x: ascending numbers, or milliseconds with `time`. lines: [{name, values, style, flagged}].
 * band: {name, low, high}. rules: [{name, y}] or [{name, x}]. A flagged point is drawn as a diamond.
 */
export function chart({
  title,
  x,
  lines,
  band,
  rules = [],
  time,
  unit = "",
  xUnit = "",
  xTicks,
  zero,
  dots,
  height = 220,
  bare,
}) {
  const plot = h("div", {
    class: "plot",
    tabindex: 0,
    role: "group",
    "aria-label": `${title}. The arrow keys read its values.`,
  });
  const tip = h("div", { class: "tip", "aria-live": "polite" });
  plot.style.height = `${height}px`;
  const all = finite([
    ...lines.flatMap((line) => line.values),
    ...(band ? [...band.low, ...band.high] : []),
    ...rules.map((rule) => rule.y),
  ]);
  const yTicks = roundTicks(
    zero ? 0 : Math.min(...all),
    Math.max(...all, zero ? 0 : -Infinity),
    height > 160 ? 5 : 3,
  );
  const pad = x.length === 1 ? (time ? 30 * DAY_MS : 1) : 0;
  const [left, right] = [xTicks?.[0] ?? x[0] - pad, xTicks?.at(-1) ?? x.at(-1) + pad];
  let width, cursor, at;
  const toX = (value) =>
    MARGIN.left + ((value - left) / (right - left || 1)) * (width - MARGIN.left - MARGIN.right);
  const toY = (value) =>
    height -
    MARGIN.bottom -
    ((value - yTicks[0]) / (yTicks.at(-1) - yTicks[0])) * (height - MARGIN.top - MARGIN.bottom);
  const points = (run, values) => run.map((n) => `${toX(x[n]).toFixed(1)},${toY(values[n]).toFixed(1)}`);
  const across = (y, kind) =>
    s("line", { class: kind, x1: MARGIN.left, x2: width - MARGIN.right, y1: toY(y), y2: toY(y) });
  const upright = (value, kind) =>
    s("line", { class: kind, x1: toX(value), x2: toX(value), y1: MARGIN.top, y2: height - MARGIN.bottom });

  function marks(line) {
    // Samples are few, and their line may cross one that lacks this value.
    const pieces = dots ? [runs(line.values).flat()] : runs(line.values);
    const dot = (n) =>
      line.flagged?.[n]
        ? s("path", { class: "flagged", d: `M${points([n], line.values)}m0-6 6 6-6 6-6-6z` })
        : s("circle", { class: `dot ${line.style}`, cx: toX(x[n]), cy: toY(line.values[n]), r: 2.5 });
    return pieces.map((run) => [
      s("polyline", { class: `line ${line.style}`, points: points(run, line.values).join(" ") }),
      (run.length === 1 || (dots && run.length < 80)) && run.map(dot),
    ]);
  }

  function draw() {
    width = plot.clientWidth;
    if (!width) return;
    const count = Math.max(Math.floor(width / 75), 2);
    const ticks = time
      ? timeTicks(left, right, count)
      : (xTicks ?? roundTicks(left, right, count)).map((value) => [value, `${value}${xUnit}`]);
    const area = (run) => [...points(run, band.high), ...points(run.toReversed(), band.low)].join(" ");
    cursor = upright(left, "cursor");
    const picture = s(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, "aria-hidden": "true" },
      yTicks.map((y) => [
        across(y, "grid"),
        s("text", { x: MARGIN.left - 8, y: toY(y) + 4, "text-anchor": "end" }, short(y)),
      ]),
      ticks
        .filter(([value]) => value >= left && value <= right)
        .map(([value, text]) => s("text", { x: toX(value), y: height - 6, "text-anchor": "middle" }, text)),
      band && runs(band.low).map((run) => s("polygon", { class: "band", points: area(run) })),
      rules.map((rule) => (rule.y == null ? upright(rule.x, "rule") : across(rule.y, "rule"))),
      lines.map(marks),
      cursor,
    );
    replace(plot, picture, tip);
  }

  function read(n) {
    at = Math.min(Math.max(n, 0), x.length - 1);
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, toX(x[at]));
    const rows = lines.map((line) =>
      h(
        "div",
        {},
        `${line.name}: ${short(line.values[at])} ${unit}${line.flagged?.[at] ? ", abnormal" : ""}`,
      ),
    );
    const spread =
      band?.low[at] != null &&
      h("div", {}, `${band.name}: ${short(band.low[at])} to ${short(band.high[at])}`);
    replace(tip, h("b", {}, time ? (dots ? day : minute)(x[at]) : `${x[at]}${xUnit}`), rows, spread);
    tip.classList.toggle("left", toX(x[at]) > width / 2);
    plot.classList.add("reading");
  }

  plot.addEventListener("pointermove", (event) => {
    const distances = x.map((value) =>
      Math.abs(toX(value) - event.clientX + plot.getBoundingClientRect().left),
    );
    read(distances.indexOf(Math.min(...distances)));
  });
  plot.addEventListener("keydown", ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step) read((at ?? x.length) + step);
  });
  for (const name of ["pointerleave", "blur"])
    plot.addEventListener(name, () => plot.classList.remove("reading"));
  new ResizeObserver(draw).observe(plot);
  const caption = h(
    "figcaption",
    {},
    h("b", {}, title),
    unit && h("span", {}, unit),
    bare && h("em", {}, bare),
  );
  return h(
    "figure",
    { class: "chart" },
    caption,
    plot,
    !bare && (lines.length > 1 || band || rules.length > 0) && legend(lines, band, rules),
  );
}
