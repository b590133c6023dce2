// The image on screen: its state, the selected object and class, and the actions on it.
import { call, toast } from './api.js';
import { $, say } from './dom.js';
import { showClasses, showName, showObjects, showVerdict, suggestionFor } from './panels.js';
import { isFinished, showImageStatus } from './status.js';
import { Viewer, loadPicture } from './viewer.js';

export class Editor {
  viewer = new Viewer();
  startsNew = false;
  photos = new Map();
  /** Called with each new state; `gestures` is set by the page too. */
  onView = () => {};

  get view() {
    return this.viewer.view;
  }

  photoOf(id) {
    if (!this.photos.has(id)) this.photos.set(id, loadPicture(`api/images/${id}/photo`).catch(() => null));
    return this.photos.get(id);
  }

  async open(item, ahead) {
    const ids = ahead.map(other => other.id);
    try {
      const [view, photo] = await Promise.all([call(`images/${item.id}/open`, { ahead: ids }), this.photoOf(item.id)]);
      if (!photo) throw new Error('The photo did not load. Choose it again.');
      this.viewer.open(view, photo, part => `api/images/${item.id}/photo/${part.join('/')}`);
      this.startsNew = false;
      this.show(view);
    } catch (error) {
      this.photos.delete(item.id);
      return this.close(error.message, item);
    }
    this.photos = new Map([item.id, ...ids].map(id => [id, this.photoOf(id)]));
  }

  close(notice, item = null) {
    this.viewer.update(null);
    say('notice', notice);
    showName(item);
    showVerdict('', '');
    $('advice').textContent = '';
    this.select(null);
  }

  show(view, selected = view.selected) {
    view.suggestion = isFinished(view.item) || view.is_draft ? null : suggestionFor(view.item);
    this.viewer.update(view);
    say('notice', '');
    showName(view.item, view.size);
    showImageStatus(this.viewer);
    this.select(selected);
    this.onView(view);
    if (view.is_draft) this.lookAgain();
  }

  /** Fetch the finished mask after a draft, or after another tab's change. */
  async lookAgain() {
    const before = this.view, view = await call(`images/${before.item.id}`).catch(() => null);
    if (!view || this.view !== before) return;
    const box = before.objects[this.viewer.selected]?.box;
    const gap = item => (item.box ? Math.hypot(...item.box.map((x, i) => x - box[i])) : Infinity);
    const gaps = box ? view.objects.map(gap) : [];
    this.show(view, box ? gaps.indexOf(Math.min(...gaps)) : null);
  }

  select(index) {
    const { viewer, view } = this, isOpen = Boolean(view) && !isFinished(view.item);
    viewer.selected = view?.objects[index] ? index : null;
    viewer.draw();
    showObjects(viewer, chosen => this.pick(chosen));
    this.gestures.isEnabled = isOpen;
    $('accept').hidden = !($('reopen').hidden = !view || isOpen);
    const enabled = {
      accept: isOpen && view.objects.length, empty: isOpen, skip: isOpen, clear: isOpen, new: isOpen,
      delete: isOpen && viewer.selected !== null, reset: view,
    };
    for (const [id, isEnabled] of Object.entries(enabled)) $(id).disabled = !isEnabled;
    $('new').setAttribute('aria-pressed', this.startsNew);
  }

  /** The user chose an object, so the next marks are of its class. */
  pick(index) {
    this.startsNew = false;
    this.select(index);
    if (this.viewer.selected !== null) this.useClass(this.view.objects[index].label);
  }

  setClasses(classes) {
    if (JSON.stringify(classes) === JSON.stringify(this.viewer.classes)) return;
    this.viewer.classes = classes;
    this.useClass(classes.includes(this.gestures.label) ? this.gestures.label : classes[1]);
  }

  useClass(label) {
    this.gestures.label = label;
    showClasses(this.viewer.classes, label, chosen => this.onClass(chosen));
  }

  /** Send an action on the image `id`, and return whether it was saved. */
  async act(id, action) {
    if (!this.view || this.view.item.id !== id) return false;
    const known = { token: this.view.token, selected: this.viewer.selected, is_new: this.startsNew || Boolean(action.is_new) };
    try {
      const view = await call(`images/${id}`, { ...action, ...known });
      this.startsNew &&= !action.label;
      this.show(view);
      say('toast', '');
      return true;
    } catch (error) {
      toast(error.message);
      if (error.status === 409) await this.lookAgain();
      return false;
    }
  }
}
