// The address holds the image and the queue's controls, so a reload or Back returns to them.
import { $ } from './dom.js';

const CONTROLS = ['filter', 'sort', 'search'];

export function keepPlace(item, isStep) {
  const place = new URLSearchParams(CONTROLS.map(id => [id, $(id).value]));
  if (item) place.set('image', item.file);
  if (`#${place}` !== location.hash) history[isStep ? 'pushState' : 'replaceState'](null, '', `#${place}`);
}

/** Set the controls, and return the image to show. */
export function restorePlace(queue) {
  const place = new URLSearchParams(location.hash.slice(1));
  for (const id of CONTROLS) {
    $(id).value = place.get(id) ?? '';
    if ($(id).selectedIndex < 0) $(id).selectedIndex = 0;
  }
  queue.arrange();
  return queue.items.find(item => item.file.toWellFormed() === place.get('image')) ?? queue.shown[0];
}
