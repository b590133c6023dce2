// What the live page says of the queue, the image and the quick teacher.
import { $, count, say } from './dom.js';
import { sentence, showVerdict, whySuggested } from './panels.js';

export const isOpen = item => item.status === 'open' && !item.fault;
export const isFinished = item => ['accepted', 'no object'].includes(item.status);
export const FILTERS = {
  'To do': isOpen,
  Doubtful: item => isOpen(item) && item.accepted === false,
  Skipped: item => item.status === 'skipped',
  Accepted: item => item.status === 'accepted',
  'No object': item => item.status === 'no object',
  Unreadable: item => item.fault,
  All: () => true,
};

export function describe(item) {
  if (item.fault) return { caption: 'cannot be read', figure: '!', tone: 'bad' };
  if (isFinished(item)) return { caption: item.status, figure: '✓', tone: 'good' };
  if (item.status === 'skipped') return { caption: 'skipped', figure: '–', tone: 'skipped' };
  if (item.trust == null) return { caption: 'no mask yet', figure: '', tone: '' };
  const caption = `${item.annotation === 'unlabelled' ? 'proposed' : item.annotation}: ${item.reason}`;
  return { caption, figure: item.trust.toFixed(2), tone: item.accepted ? 'good' : 'bad' };
}

export function showCounts(queue) {
  const [finished, skipped] = [isFinished, FILTERS.Skipped].map(test => queue.items.filter(test).length);
  const text = `${finished} of ${count(queue.items.length, 'image')} finished${skipped ? `, ${skipped} skipped` : ''}`;
  queue.showProgress(text, [['good', finished], ['skipped', skipped]]);
}

export function showImageStatus(viewer) {
  const { item, objects, suggestion, is_draft: isDraft } = viewer.view;
  let advice = 'If the mask is right, press Enter. If not, click where it is wrong.';
  if (isFinished(item)) {
    showVerdict('good', 'Finished.', sentence(item.reason));
    advice = 'It trains as a full mask, and nothing changes it unless you reopen it.';
  } else if (!objects.length) {
    showVerdict('', 'No mask yet.');
    advice = 'Click the object, or press X if there is none.';
  } else {
    const headline = `${item.annotation === 'unlabelled' ? 'Proposed, trust' : 'Trust'} ${item.trust.toFixed(2)}.`;
    showVerdict(item.accepted ? 'good' : 'bad', headline, isDraft ? 'Taking a closer look…' : sentence(item.reason));
  }
  $('advice').textContent = suggestion ? `${whySuggested(viewer)} Left-click it if it is the object, right-click if not.` : advice;
}

function activityOf({ activity, fault, pending, lacking, learnt_from: known }) {
  if (fault) return `It has stopped learning (${fault}). Clicks still work.`;
  if (lacking === null) return 'It is turned off.';
  if (activity === 'learning') return 'Learning from your work…';
  if (activity === 'proposing') return `Learnt from ${count(known, 'image')}. Proposing masks, ${pending} to go…`;
  if (!lacking) return 'About to learn from your work…';
  if (!known) return `It will propose masks after ${count(lacking, 'more image')}.`;
  return `Learnt from ${count(known, 'image')}. It learns again after ${lacking} more.`;
}

export function showLearner({ learner, commands }) {
  $('learner').textContent = learner ? activityOf(learner) : 'Loading the models…';
  const change = learner?.recent_change, isDone = learner?.has_stopped_paying;
  const effect = change == null ? '' : `You changed the last 10 masks by ${Math.round(100 * change)}%`;
  say('paying', isDone ? `More clicks have stopped paying. ${effect}.` : effect && `${effect}, so clicks still pay.`);
  $('paying').className = isDone ? 'good' : 'quiet';
  $('finish').className = isDone ? 'primary' : '';
  for (const name of ['fit', 'label']) {
    // Writing the same text again would drop a selection that is about to be copied.
    if ($(`${name}-command`).textContent !== commands[name]) $(`${name}-command`).textContent = commands[name];
  }
}
