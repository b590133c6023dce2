// The words and lists around the image.
import { colourOf } from './colours.js';
import { $, element } from './dom.js';

function entry(label, classes, isChosen, onclick, note) {
  const swatch = element('i');
  swatch.style.background = colourOf(label, classes);
  const name = element('span', { className: 'clipped' }, label ?? 'background');
  const made = element('button', { className: 'entry', onclick }, swatch, name, note);
  made.setAttribute('aria-pressed', isChosen);
  return made;
}

/** With `choose`, the background is listed too, and each has its key. */
export function showClasses(classes, chosen, choose = null) {
  const labels = choose ? [...classes.slice(1), null] : classes.slice(1);
  $('classes').replaceChildren(...labels.map((label, index) => {
    const key = choose && (label === null || index < 9) ? element('kbd', {}, label === null ? 0 : index + 1) : '';
    return entry(label, classes, label === chosen, () => choose?.(label), key);
  }));
}

export function showObjects(viewer, select) {
  const objects = viewer.view?.objects ?? [];
  $('objects').replaceChildren(...objects.map((item, index) => {
    const origin = item.origin && item.origin !== 'marked' ? `${item.origin}, ` : '';
    const note = item.area ? `${origin}${item.area.toLocaleString('en')} px` : 'no mask';
    const quiet = element('span', { className: 'quiet' }, note);
    return entry(item.label, viewer.classes, index === viewer.selected, () => select(index), quiet);
  }));
  const chosen = $('objects').children[viewer.selected], list = $('objects');
  if (chosen) list.scrollTop = chosen.offsetTop - list.offsetTop - (list.clientHeight - chosen.offsetHeight) / 2;
  if (!objects.length) $('objects').append(element('p', { className: 'quiet' }, 'None'));
}

/** Only a mask that is not trusted gets a suggested click. */
export function suggestionFor(item) {
  return item.accepted === false && item.click_x !== null ? [item.click_x, item.click_y] : null;
}

export function whySuggested(viewer) {
  return viewer.objectAt(viewer.view.suggestion.map(at => at + 0.5)) >= 0
    ? 'The mask covers the ring, but other plausible masks leave that part out.'
    : 'The mask leaves out the ring, but other plausible masks cover that part.';
}

export function showVerdict(tone, headline, rest) {
  $('verdict').replaceChildren(element('b', { className: tone }, headline), rest ? ` ${rest}` : '');
}

export function showName(item, size) {
  $('name').textContent = $('name').title = item?.file ?? '';
  if (size) $('name').append(element('span', { className: 'quiet' }, `  ${size[1]} × ${size[0]}`));
}

export const sentence = text => `${text[0].toUpperCase()}${text.slice(1)}.`;
