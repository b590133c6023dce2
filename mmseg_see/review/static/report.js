// The read-only page. Its data comes inline, and each image's outlines as a script.
import { $, bind, count, element, say } from './dom.js';
import { sentence, showClasses, showName, showObjects, showVerdict, suggestionFor, whySuggested } from './panels.js';
import { keepPlace, restorePlace } from './place.js';
import { Queue } from './queue.js';
import { Viewer, loadPicture } from './viewer.js';

const awaited = new Map();
window.showShapes = (stem, shapes) => awaited.get(stem)(shapes);

function loadShapes(stem) {
  return new Promise((resolve, onerror) => {
    awaited.set(stem, resolve);
    const script = element('script', { src: `${stem}.js`, onerror, onload: () => script.remove() });
    document.head.append(script);
  });
}

export function start({ items, classes }) {
  const viewer = Object.assign(new Viewer(), { classes }), rejected = items.filter(item => !item.accepted);
  const filters = { All: () => true, Rejected: item => !item.accepted, Accepted: item => item.accepted };
  for (const reason of new Set(rejected.map(item => item.reason))) {
    filters[`Rejected: ${reason}`] = item => !item.accepted && item.reason === reason;
  }
  const queue = new Queue({
    filters,
    describe: item => ({
      caption: item.reason, figure: item.trust.toFixed(2), tone: item.accepted ? 'good' : 'bad', picture: `${item.files}.jpg`,
    }),
    onChoose: item => show(item, true),
    onChange: () => show(queue.shown[0]),
  });

  function select(index) {
    viewer.selected = index === viewer.selected ? null : index;
    viewer.draw();
    showObjects(viewer, select);
  }

  async function show(item, isStep = false) {
    queue.select(item);
    keepPlace(item, isStep);
    const loading = item ? [loadShapes(item.files), loadPicture(`${item.files}.photo.jpg`)] : [];
    const [shapes, photo] = await Promise.all(loading).catch(() => []);
    if (item !== queue.current) return;
    viewer.open(shapes && { ...shapes, suggestion: suggestionFor(item) }, photo);
    say('notice', shapes ? '' : item ? 'Its pictures are missing from report_files.' : 'No image matches.');
    showName(item, shapes?.size);
    showObjects(viewer, select);
    $('advice').textContent = viewer.view?.suggestion
      ? `${whySuggested(viewer)} Click there next: x ${item.click_x}, y ${item.click_y}.` : '';
    if (!item) return showVerdict('', '');
    const facts = `Annotation: ${item.annotation}. Objects cover ${(100 * item.area).toFixed(1)}%.`;
    const headline = `${item.accepted ? 'Accepted' : 'Rejected'}, trust ${item.trust.toFixed(2)}.`;
    showVerdict(item.accepted ? 'good' : 'bad', headline, `${sentence(item.reason)} ${facts}`);
  }

  queue.items = items;
  const accepted = items.length - rejected.length;
  queue.showProgress(`${count(items.length, 'image')}, ${accepted} accepted`, [['good', accepted], ['bad', rejected.length]]);
  showClasses(classes);
  bind('previous', ['arrowleft', 'arrowup'], () => queue.step(-1));
  bind('next', ['arrowright', 'arrowdown'], () => queue.step(1));
  addEventListener('popstate', () => show(restorePlace(queue)));
  show(restorePlace(queue));
}
