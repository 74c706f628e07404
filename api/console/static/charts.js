import { svg } from "./dom.js";
import { UNKNOWN, figure } from "./format.js";

/** A slot with no entry is blank; one whose calls reported nothing has a dash. @param {string[]} slots @param {Map<string | undefined, Figure>} values */
export function columnChart(slots, values) {
  const peak = Math.max(0, ...[...values.values()].map((value) => value ?? 0));
  const width = 100 / slots.length;
  const [top, base] = [24, 180];
  const columns = slots.map((slot, i) => {
    const value = values.get(slot);
    const title = svg("title", {}, `${slot}: ${figure(value)}`);
    if (value == null) return values.has(slot) && svg("text", { x: `${(i + 0.5) * width}%`, y: base - 6, "text-anchor": "middle" }, UNKNOWN, title);
    const height = (Math.max(0, value) / (peak || 1)) * (base - top);
    return svg("rect", { class: "bar", x: `${(i + 0.15) * width}%`, width: `${width * 0.7}%`, y: base - height, height, rx: 2 }, title);
  });
  return svg("svg", { width: "100%", height: base + 24, role: "img", "aria-label": "Usage over time. The figures follow." },
    [top, (top + base) / 2, base].map((y) => svg("line", { x1: 0, x2: "100%", y1: y, y2: y })), columns,
    peak > 0 && svg("text", { x: 0, y: top - 6 }, figure(peak)),
    svg("text", { x: 0, y: base + 18 }, slots[0]), svg("text", { x: "100%", y: base + 18, "text-anchor": "end" }, slots.at(-1)));
}

/** A bar that is filled to a share, and faintly to a second one. @param {number} share */
export function meter(share, faintShare = 0, tone = "") {
  const width = (/** @type {number} */ part) => `${Math.min(100, Math.max(0, part * 100))}%`;
  return svg("svg", { class: `track ${tone}`, "aria-hidden": "true" },
    svg("rect", { class: "bar held", width: width(faintShare), height: "100%" }), svg("rect", { class: "bar", width: width(share), height: "100%" }));
}
