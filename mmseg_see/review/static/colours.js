const COLOURS = ['#00d9ff', '#ff4fd8', '#7dff3c', '#ff9a1f', '#a98bff', '#ff5252', '#2fffc4', '#4f8dff'];

/** `classes` begins with the background, whose label is null. */
export function colourOf(label, classes) {
  if (label === null) return '#111';
  const index = Math.max(classes.indexOf(label), 1) - 1;
  return COLOURS[index] ?? `hsl(${index * 137.5} 95% 62%)`;
}
