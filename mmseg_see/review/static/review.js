// The live page: joins the queue, the editor and the keys, and follows the server.
import { STOPPED, call, inTurn, isIdle, toast } from './api.js';
import { $, bind } from './dom.js';
import { Editor } from './editor.js';
import { Gestures } from './gestures.js';
import { keepPlace, restorePlace } from './place.js';
import { Queue } from './queue.js';
import { FILTERS, describe, isOpen, showCounts, showLearner } from './status.js';

const editor = new Editor(), viewer = editor.viewer;
const queue = new Queue({
  filters: FILTERS,
  describe,
  onChoose: item => inTurn(() => open(item)),
  onChange: () => keepPlace(queue.current),
});
const gestures = editor.gestures = new Gestures(viewer, { onAction: edit, onSelect: index => editor.pick(index) });
const done = [], undone = []; // the images of this tab's actions, so that undo can go back to one
let version = -1, run = null, ahead = [];

/** The images to do after `item`: the least trusted, or in another order those below it. */
function upcoming(item) {
  const at = $('sort').value === 'trust' ? 0 : queue.shown.indexOf(item) + 1;
  const isWanted = $('filter').value === 'Skipped' ? FILTERS.Skipped : isOpen;
  return [...queue.shown.slice(at), ...queue.shown.slice(0, at)].filter(x => x !== item && isWanted(x)).slice(0, 2);
}

async function open(item, isStep = true) {
  queue.select(item);
  keepPlace(item, isStep);
  ahead = upcoming(item);
  if (item) return editor.open(item, ahead);
  const left = queue.items.some(isOpen) ? 'Nothing is left to do in this list.' : 'Every image is finished or skipped.';
  editor.close(`${left} See "What comes next?"`);
}

async function moveOn() {
  const prepared = ahead.find(item => item.status === 'open' && queue.shown.includes(item));
  const next = prepared ?? upcoming(queue.current)[0];
  if (!$('list').matches(':hover')) queue.arrange();
  await open(next);
  if (!next && !queue.items.some(isOpen)) $('commands').showModal();
}

/** The action is for the image that is on screen now, even if it has to wait. */
function edit(action, then = () => {}) {
  const item = queue.items[editor.view?.item.id];
  return inTurn(async () => {
    if (!item || !(await editor.act(item.id, action))) return;
    done.push(item);
    undone.length = 0;
    showHistory();
    await then();
  });
}

function travel(kind, from, to) {
  inTurn(async () => {
    const item = from.pop() ?? (editor.view?.[`can_${kind}`] && queue.current);
    if (!item) return;
    if (item !== queue.current) await open(item);
    if (await editor.act(item.id, { kind })) to.push(item);
    queue.arrange();
    showHistory();
  });
}

function showHistory() {
  $('undo').disabled = !done.length && !editor.view?.can_undo;
  $('redo').disabled = !undone.length && !editor.view?.can_redo;
}

editor.onView = view => {
  Object.assign(queue.items[view.item.id], view.item);
  queue.refresh();
  showCounts(queue);
  showHistory();
};

editor.onClass = label => {
  editor.useClass(label);
  const selected = editor.view?.objects[viewer.selected];
  if (gestures.tool === 'select' && selected && label !== null && label !== selected.label) edit({ kind: 'relabel', label });
};

async function follow() {
  const state = await call(`queue?since=${version}`);
  if (run && run !== state.run) return location.reload(); // the images may have other numbers now
  ({ run, version } = state);
  for (const item of state.items) {
    if (!(item.revision < queue.items[item.id]?.revision)) queue.items[item.id] = Object.assign(queue.items[item.id] ?? {}, item);
  }
  editor.setClasses(state.classes);
  showLearner(state);
  if (!state.items.length) return;
  queue.refresh();
  showCounts(queue);
  if (editor.view && isIdle() && queue.items[editor.view.item.id].revision > editor.view.revision) editor.lookAgain();
}

const ifEnabled = (id, action) => () => $(id).disabled || action();
bind('accept', ['enter', 'a'], () => edit({ kind: 'accept' }, moveOn));
bind('empty', ['x'], () => edit({ kind: 'no object' }, moveOn));
bind('skip', ['s'], () => edit({ kind: 'skip' }, moveOn));
bind('reopen', ['o'], () => $('reopen').hidden || edit({ kind: 'reopen' }));
bind('delete', ['delete', 'backspace'], ifEnabled('delete', () => edit({ kind: 'delete' })));
bind('clear', ['q'], () => edit({ kind: 'clear' }));
bind('reset', [], () => edit({ kind: 'reset' }));
bind('undo', ['z', 'ctrl+z'], () => travel('undo', done, undone));
bind('redo', ['y', 'ctrl+y', 'ctrl+shift+z'], () => travel('redo', undone, done));
bind('new', ['n'], () => inTurn(() => {
  editor.startsNew = !editor.startsNew;
  editor.select(null);
}));
bind(null, ['escape'], () => editor.pick(null));
bind(null, ['/'], () => $('search').focus());
bind('previous', ['arrowleft', 'arrowup'], () => isIdle() && queue.step(-1));
bind('next', ['arrowright', 'arrowdown'], () => isIdle() && queue.step(1));
bind('finish', [], () => $('commands').showModal());
bind('close', [], () => $('commands').close());
for (let key = 0; key <= 9; key++) {
  bind(null, [`${key}`], () => key < viewer.classes.length && editor.onClass(key ? viewer.classes[key] : null));
}
$('new-class').onkeydown = event => {
  const name = event.target.value.trim();
  if (event.key !== 'Enter' || !name) return;
  inTurn(async () => {
    const { classes } = await call('classes', { name });
    editor.setClasses(classes);
    editor.useClass(classes.find(x => x.toLowerCase() === name.toLowerCase()) ?? classes.at(-1));
    event.target.value = '';
    event.target.blur();
  });
};
addEventListener('popstate', () => inTurn(() => open(restorePlace(queue), false)));

await inTurn(async () => {
  await follow();
  await open(restorePlace(queue), false);
});
for (;;) {
  await new Promise(resolve => setTimeout(resolve, 1000));
  await follow().catch(() => toast(STOPPED));
}
