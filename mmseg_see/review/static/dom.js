export const $ = id => document.getElementById(id);

/** Children that are strings become text, so no name can turn into markup. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const count = (number, noun) => `${number.toLocaleString('en')} ${noun}${number === 1 ? '' : 's'}`;

export function say(id, text) {
  $(id).textContent = text;
  $(id).hidden = !text;
}

const bindings = new Map();

/** Run `action` on a click of the button `id`, if there is one, and on each of the keys. */
export function bind(id, keys, action) {
  if (id) $(id).onclick = () => action();
  for (const key of keys) bindings.set(key, action);
}

addEventListener('keydown', event => {
  const target = event.target;
  if (document.querySelector('dialog[open]')) return;
  if (target.matches('select, input:not([type=range])')) {
    if (event.key === 'Escape') target.blur();
    return;
  }
  if (event.altKey || (event.key === 'Enter' && target.matches('button'))) return;
  const command = event.ctrlKey || event.metaKey ? (event.shiftKey ? 'ctrl+shift+' : 'ctrl+') : '';
  const key = command + event.key.toLowerCase(), action = bindings.get(key);
  if (!action) return;
  event.preventDefault();
  // A key that is held must not accept images that nobody saw.
  if (!event.repeat || /^(arrow|[[\]+=-])/.test(key)) action();
});

// After the mouse has used a control, the keys belong to the image again.
addEventListener('click', event => event.detail && event.target.closest('button')?.blur());
addEventListener('change', event => event.target.matches('select') && event.target.blur());
