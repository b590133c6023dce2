// Draws masks and marks. Every line has a dark and a light part, so it shows on any colour.
import { colourOf } from './colours.js';

const paths = new WeakMap();

export function pathOf(rings) {
  if (!paths.has(rings)) {
    const path = new Path2D();
    for (const ring of rings) {
      path.moveTo(ring[0], ring[1]);
      for (let i = 2; i < ring.length; i += 2) path.lineTo(ring[i], ring[i + 1]);
      path.closePath();
    }
    paths.set(rings, path);
  }
  return paths.get(rings);
}

/** `unit` is the size of a screen pixel in the image's pixels. */
export function edge(pen, path, colour, width, unit, casing = '#000b') {
  for (const [style, thickness] of [[casing, width + 2], [colour, width]]) {
    Object.assign(pen, { strokeStyle: style, lineWidth: thickness * unit, lineJoin: 'round', lineCap: 'round' });
    pen.stroke(path);
  }
}

export function circle(x, y, radius) {
  const path = new Path2D();
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}

export function rectangle([[left, top], [right, bottom]]) {
  const path = new Path2D();
  path.rect(left, top, right - left, bottom - top);
  return path;
}

export function drawObjects(pen, objects, classes, selected, unit) {
  objects.forEach((item, index) => {
    const path = pathOf(item.outline), colour = colourOf(item.label, classes);
    Object.assign(pen, { fillStyle: colour, globalAlpha: index === selected ? 0.2 : 0.16 });
    pen.fill(path, 'evenodd');
    pen.globalAlpha = 1;
    edge(pen, path, index === selected ? '#fff' : colour, index === selected ? 2 : 1.5, unit);
  });
}

export function drawClick(pen, [x, y], label, classes, unit) {
  const [cx, cy, r] = [x + 0.5, y + 0.5, 5 * unit];
  const path = label === null ? rectangle([[cx - r, cy - r], [cx + r, cy + r]]) : circle(cx, cy, r * 1.1);
  pen.fillStyle = colourOf(label, classes);
  pen.fill(path);
  edge(pen, path, '#fff', 1.5, unit);
}

export function drawMarks(pen, marks, classes, unit) {
  for (const { label, clicks, strokes, box, seed } of marks) {
    const colour = colourOf(label, classes), path = pathOf(strokes);
    edge(pen, path, colour, 1, unit, label === null ? '#fff' : '#000b');
    pen.fillStyle = colour;
    pen.fill(path, 'evenodd');
    if (box) edge(pen, rectangle(box), colour, 1, unit);
    if (seed) edge(pen, circle(seed[0] + 0.5, seed[1] + 0.5, 3 * unit), colour, 1.5, unit);
    for (const click of clicks) drawClick(pen, click, label, classes, unit);
  }
}

export function drawRing(pen, [x, y], unit) {
  edge(pen, circle(x + 0.5, y + 0.5, 12 * unit), '#ffe600', 3, unit);
}

/** A grey map as an orange glow. */
export function glowOf(picture) {
  const canvas = new OffscreenCanvas(picture.width, picture.height), pen = canvas.getContext('2d');
  pen.drawImage(picture, 0, 0);
  const image = pen.getImageData(0, 0, picture.width, picture.height), bytes = image.data;
  for (let i = 0; i < bytes.length; i += 4) bytes.set([255, 90, 0, 0.55 * bytes[i]], i);
  pen.putImageData(image, 0, 0);
  return canvas;
}
