// One image, large, with zoom and pan. Coordinates are the image's own pixels.
import { $, bind } from './dom.js';
import { drawMarks, drawObjects, drawRing, glowOf, pathOf } from './overlay.js';

const CLOSEST = 48, MARGIN = 12, DETAIL_GRID = 256;

export async function loadPicture(url) {
  const picture = Object.assign(new Image(), { src: url });
  await picture.decode();
  return picture;
}

export class Viewer {
  canvas = $('canvas');
  pen = this.canvas.getContext('2d');
  classes = [];
  selected = null;
  showsMasks = true;
  showsDoubt = false;
  isFitted = true;
  /** Whether a plain drag pans, and what to draw on top; the tools set these. */
  dragPans = () => true;
  drawTool = () => {};

  constructor() {
    new ResizeObserver(() => (this.isFitted ? this.fit() : this.moved())).observe(this.canvas);
    this.canvas.addEventListener('wheel', event => {
      event.preventDefault();
      const steps = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
      this.zoom(2 ** (-Math.max(-200, Math.min(200, steps)) / 300), [event.offsetX, event.offsetY]);
    }, { passive: false });
    this.listenForPanning();
    bind('hide', ['h'], () => this.toggle('hide', 'showsMasks'));
    bind('doubt', ['d'], () => this.toggle('doubt', 'showsDoubt'));
    bind('fit', ['f'], () => (this.isFitted ? this.zoom(1 / this.scale) : this.fit()));
    bind(null, ['+', '='], () => this.zoom(1.5));
    bind(null, ['-'], () => this.zoom(1 / 1.5));
  }

  listenForPanning() {
    const hold = isHeld => event => {
      if (event.key !== ' ' || (isHeld && event.target.matches('input, select, button'))) return;
      event.preventDefault();
      this.canvas.classList.toggle('panning', isHeld);
    };
    addEventListener('keydown', hold(true));
    addEventListener('keyup', hold(false));
    addEventListener('blur', () => this.canvas.classList.remove('panning'));
    let last = null;
    this.canvas.addEventListener('pointerdown', event => {
      document.activeElement.blur();
      this.canvas.setPointerCapture(event.pointerId);
      last = this.pans(event) ? event : null;
    });
    this.canvas.addEventListener('pointermove', event => {
      if (!last || !event.buttons || !this.view) return;
      this.left += event.clientX - last.clientX;
      this.top += event.clientY - last.clientY;
      [last, this.isFitted] = [event, false];
      this.moved();
    });
  }

  pans(event) {
    return event.button === 1 || this.canvas.classList.contains('panning') || this.dragPans();
  }

  toggle(id, name) {
    this[name] = !this[name];
    $(id).setAttribute('aria-pressed', this[name]);
    this.draw();
  }

  /** Another image. `detailUrl` gives a sharper picture of a part of it, if there is one. */
  open(view, photo, detailUrl = null) {
    Object.assign(this, { photo, detailUrl, detail: null, selected: null });
    this.update(view);
    this.fit();
  }

  update(view) {
    Object.assign(this, { view, glow: null });
    this.draw();
  }

  get fittingScale() {
    const [height, width] = this.view.size, { clientWidth, clientHeight } = this.canvas;
    return Math.max(1e-3, Math.min((clientWidth - MARGIN) / width, (clientHeight - MARGIN) / height));
  }

  fit() {
    if (this.view) {
      this.scale = this.fittingScale;
      this.left = (this.canvas.clientWidth - this.view.size[1] * this.scale) / 2;
      this.top = (this.canvas.clientHeight - this.view.size[0] * this.scale) / 2;
    }
    this.isFitted = true;
    this.moved();
  }

  zoom(factor, [x, y] = [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2]) {
    if (!this.view) return;
    const scale = Math.max(Math.min(1, this.fittingScale / 2), Math.min(CLOSEST, this.scale * factor));
    this.left = x - (x - this.left) * scale / this.scale;
    this.top = y - (y - this.top) * scale / this.scale;
    Object.assign(this, { scale, isFitted: false });
    this.moved();
  }

  toImage({ offsetX, offsetY }) {
    return [(offsetX - this.left) / this.scale, (offsetY - this.top) / this.scale];
  }

  objectAt([x, y]) {
    this.pen.resetTransform();
    return this.view.objects.findIndex(item => this.pen.isPointInPath(pathOf(item.outline), x, y, 'evenodd'));
  }

  moved() {
    if (this.view) $('zoom').textContent = `${Math.round(100 * this.scale)}%`;
    clearTimeout(this.detailTimer);
    this.detailTimer = setTimeout(() => this.sharpen().catch(() => {}), 120);
    this.draw();
  }

  async sharpen() {
    const { photo, view, canvas } = this;
    if (!view || !this.detailUrl || this.isFitted) return;
    const step = Math.max(1, 2 ** Math.floor(-Math.log2(this.scale * devicePixelRatio) + 0.3));
    if (step > 1 && photo.width * step >= view.size[1]) return;
    const ends = [[0, 0, Math.floor], [canvas.clientWidth, canvas.clientHeight, Math.ceil]];
    const box = ends.flatMap(([offsetX, offsetY, round]) => this.toImage({ offsetX, offsetY })
      .map((at, axis) => Math.max(0, Math.min(view.size[1 - axis], round(at / DETAIL_GRID) * DETAIL_GRID))));
    const picture = await loadPicture(this.detailUrl([...box, step]));
    if (photo !== this.photo) return;
    this.detail = { picture, box };
    this.draw();
  }

  draw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.paint();
    });
  }

  paint() {
    const { canvas, pen, view, scale, detail } = this, ratio = devicePixelRatio;
    canvas.width = canvas.clientWidth * ratio;
    canvas.height = canvas.clientHeight * ratio;
    if (!view) return;
    const [height, width] = view.size, unit = 1 / scale;
    pen.setTransform(ratio * scale, 0, 0, ratio * scale, ratio * this.left, ratio * this.top);
    pen.imageSmoothingEnabled = this.isFitted || scale < 4;
    pen.drawImage(this.photo, 0, 0, width, height);
    if (detail) {
      const [left, top, right, bottom] = detail.box;
      pen.drawImage(detail.picture, left, top, right - left, bottom - top);
    }
    pen.imageSmoothingEnabled = true;
    if (this.showsDoubt && view.doubt) {
      if (this.glow) pen.drawImage(this.glow, 0, 0, width, height);
      else this.loadGlow(view);
    }
    if (this.showsMasks) {
      drawObjects(pen, view.objects, this.classes, this.selected, unit);
      drawMarks(pen, view.marks, this.classes, unit);
      if (view.suggestion) drawRing(pen, view.suggestion, unit);
    }
    this.drawTool(pen, unit);
    canvas.dispatchEvent(new CustomEvent('painted', { detail: view }));
  }

  async loadGlow(view) {
    const glow = glowOf(await loadPicture(view.doubt));
    if (view !== this.view) return;
    this.glow = glow;
    this.draw();
  }
}
