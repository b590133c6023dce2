// Requests to the server. Actions wait their turn, so that none overtakes another.
import { $, say } from './dom.js';

export const STOPPED = 'The review has stopped, so nothing more is saved. Start it again to go on.';
let line = Promise.resolve(), waiting = 0, toastTimer;

export function toast(text) {
  say('toast', text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => say('toast', ''), 5000);
}

export async function call(path, body) {
  const sent = body && { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, sent).catch(() => Promise.reject(new Error(STOPPED)));
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

export function inTurn(job) {
  $('stage').ariaBusy = ++waiting > 0;
  line = line.then(job).catch(error => toast(error.message)).finally(() => {
    $('stage').ariaBusy = --waiting > 0;
  });
  return line;
}

export const isIdle = () => waiting === 0;

addEventListener('beforeunload', event => waiting > 1 && event.preventDefault());
