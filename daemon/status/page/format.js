const rounded = (value) => String(Number(value.toPrecision(value >= 1000 ? 4 : 3)));

function scaled(value, step, units) {
  if (value === null) return "–";
  let unit = 0;
  for (; value >= step && unit + 1 < units.length; ++unit) value /= step;
  return rounded(value < 0.05 ? 0 : value) + units[unit];
}

export const count = (value) => scaled(value, 1000, ["", " k", " M", " G"]);
export const rate = (value) =>
  value === null ? "–" : `${count(value < 10 ? Math.round(value * 10) / 10 : value)}/s`;
export const bytes = (value) => scaled(value, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
export const percent = (share) => `${Math.round(share * 100)}%`;
export const clock = (time) => new Date(time).toISOString().slice(11, 19);

export function duration(seconds) {
  if (seconds === null) return "–";
  if (seconds === 0) return "0";
  const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"], [1e-3, "ms"], [1e-6, "µs"]];
  const [size, name] = units.find(([size]) => seconds >= size) ?? units.at(-1);
  return `${rounded(seconds / size)} ${name}`;
}

/** Whole seconds up to a minute, rounded up so that nothing looks newer than it is. */
export const age = (seconds) => duration(seconds < 60 ? Math.ceil(seconds) : seconds);

/** The histogram's bucket that a percentile falls into. Nothing more exact is known of it. */
export function bucketOf(seconds, bounds) {
  const index = bounds.findIndex((bound) => seconds <= bound);
  return seconds >= bounds.at(-1) ? [bounds.at(-1), Infinity] : [bounds[index - 1] ?? 0, bounds[index]];
}

export function percentile(seconds, bounds) {
  if (seconds === null) return "–";
  const [low, high] = bucketOf(seconds, bounds);
  if (low === 0) return `< ${duration(high)}`;
  if (high === Infinity) return `> ${duration(low)}`;
  const [number, unit] = duration(low).split(" ");
  return `${duration(high).endsWith(` ${unit}`) ? number : duration(low)}–${duration(high)}`;
}

export const nameBatch = ({ shard, batch }, isSharded) => isSharded ? `${shard}/${batch}` : `${batch}`;
export const join = (...parts) => parts.filter(Boolean).join(" · ");
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
