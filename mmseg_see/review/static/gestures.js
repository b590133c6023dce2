// Turns the mouse into actions, and draws each until its mask arrives.
import { colourOf } from './colours.js';
import { $, bind } from './dom.js';
import { circle, drawClick, edge, rectangle } from './overlay.js';

const SLIP = 5; // screen pixels that a click may move
const HINTS = {
  mark: 'Click or drag on the object, right button on the background. Shift starts another object.',
  box: 'Drag a box around an object. Shift starts another object.',
  brush: 'Left button paints, right erases. SAM then leaves that object alone.',
  select: 'Click an object, then delete it or choose another class for it.',
};

export class Gestures {
  label = null;
  isEnabled = false;
  pending = new Set();

  constructor(viewer, { onAction, onSelect }) {
    Object.assign(this, { viewer, onAction, onSelect });
    const canvas = viewer.canvas;
    viewer.dragPans = () => !this.isEnabled;
    viewer.drawTool = (pen, unit) => this.draw(pen, unit);
    canvas.oncontextmenu = event => event.preventDefault();
    canvas.onpointerdown = event => this.begin(event);
    canvas.onpointermove = event => this.move(event);
    canvas.onpointerup = () => this.end();
    canvas.onpointercancel = canvas.onpointerleave = () => {
      this.gesture = this.pointer = null;
      viewer.draw();
    };
    for (const button of $('tools').children) {
      button.onclick = () => this.use(button.dataset.tool);
      bind(null, [button.lastChild.textContent.toLowerCase()], button.onclick);
    }
    for (const [key, factor] of [['[', 1 / 1.3], [']', 1.3]]) {
      bind(null, [key], () => {
        $('radius').value = Math[factor > 1 ? 'ceil' : 'floor']($('radius').value * factor);
        viewer.draw();
      });
    }
    this.use('mark');
  }

  use(tool) {
    this.tool = this.viewer.canvas.dataset.tool = tool;
    for (const button of $('tools').children) button.setAttribute('aria-pressed', button.dataset.tool === tool);
    $('hint').textContent = HINTS[tool];
    $('size').hidden = tool !== 'brush';
    this.viewer.draw();
  }

  get radius() {
    return Math.max(0.5, $('radius').value / this.viewer.scale);
  }

  begin(event) {
    const { viewer, tool } = this;
    if (!viewer.view || viewer.pans(event)) return;
    const point = viewer.toImage(event), [height, width] = viewer.view.size;
    if (tool === 'select') return this.onSelect(viewer.objectAt(point));
    if (tool === 'mark' && (Math.min(...point) < 0 || point[0] >= width || point[1] >= height)) return;
    const label = event.button === 2 || event.altKey ? null : this.label;
    const kind = tool === 'box' && label === null ? 'mark' : tool;
    this.gesture = { kind, label, path: [point], radius: this.radius, is_new: event.shiftKey };
    viewer.draw();
  }

  move(event) {
    if (!this.viewer.view) return;
    const point = this.pointer = this.viewer.toImage(event), path = this.gesture?.path;
    if (path) {
      const moved = Math.hypot(...point.map((at, axis) => at - path.at(-1)[axis])) * this.viewer.scale;
      if (moved >= (path.length === 1 && this.gesture.kind !== 'brush' ? SLIP : 1)) path.push(point);
      if (this.gesture.kind === 'box') path.splice(1, path.length - 2);
    }
    if (path || this.tool === 'brush') this.viewer.draw();
  }

  async end() {
    const gesture = this.gesture;
    if (!gesture) return;
    this.gesture = null;
    if (gesture.kind === 'box' && gesture.path.length === 1) gesture.kind = 'mark';
    this.pending.add(gesture);
    await this.onAction(gesture);
    this.pending.delete(gesture);
    this.viewer.draw();
  }

  draw(pen, unit) {
    const classes = this.viewer.classes;
    for (const { kind, label, path, radius } of [...this.pending, this.gesture].filter(Boolean)) {
      const colour = colourOf(label, classes), line = new Path2D();
      for (const point of [path[0], ...path]) line.lineTo(...point);
      if (kind === 'box') edge(pen, rectangle([path[0], path.at(-1)]), colour, 1.5, unit);
      else if (kind === 'mark' && path.length === 1) drawClick(pen, path[0].map(Math.floor), label, classes, unit);
      else if (kind === 'mark') edge(pen, line, colour, 3, unit, label === null ? '#fff' : '#000b');
      else {
        pen.globalAlpha = 0.5;
        edge(pen, line, colour, 2 * radius / unit, unit, '#0000');
        pen.globalAlpha = 1;
      }
    }
    if (this.tool === 'brush' && this.pointer && this.isEnabled) {
      edge(pen, circle(...this.pointer, this.radius), '#fff', 1, unit);
    }
  }
}
