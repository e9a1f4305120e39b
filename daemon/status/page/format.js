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
