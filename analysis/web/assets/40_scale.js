// The timeline's horizontal axis. A position is a share of the whole run, from 0 to 1.

class Scale {
  /** With `byEvents`, the points are evenly spaced, which opens up the busy stretches. */
  constructor(view, byEvents) {
    this.byEvents = byEvents;
    const inner = byEvents ? view.points.filter(({ time }) => time > 0 && time < view.end) : [];
    this.stops = [{ time: 0 }, ...inner, { time: view.end }];
    this.low = 0;
    this.high = 1;
  }

  position(time) {
    const i = Math.min(indexAt(this.stops, time), this.stops.length - 2);
    const [from, to] = [this.stops[i].time, this.stops[i + 1].time];
    return (i + Math.min((time - from) / (to - from), 1)) / (this.stops.length - 1);
  }

  time(position) {
    const place = clamp(position, 0, 1) * (this.stops.length - 1);
    const i = Math.min(Math.floor(place), this.stops.length - 2);
    return this.stops[i].time + (place - i) * (this.stops[i + 1].time - this.stops[i].time);
  }

  get span() {
    return this.high - this.low;
  }

  /** Shows that range, moved and widened as far as it must be. */
  show(low, high) {
    const span = clamp(high - low, this.byEvents ? 2 / this.stops.length : 1e-8, 1);
    this.low = clamp(low, 0, 1 - span);
    this.high = this.low + span;
  }

  zoom(factor, around) {
    this.show(around - (around - this.low) * factor, around + (this.high - around) * factor);
  }

  centre(position) {
    this.show(position - this.span / 2, position + this.span / 2);
  }

  /** About `wanted` ticks in the range shown, as [position, label]. */
  ticks(wanted) {
    const [first, last] = [this.time(this.low), this.time(this.high)];
    if (this.byEvents) {
      const positions = Array.from({ length: wanted }, (_, i) => this.low + (this.span * (i + 0.5)) / wanted);
      return positions.map((position) => [position, clock(this.time(position), Math.min((last - first) / 100, 1e7))]);
    }
    const rough = Math.max((last - first) / wanted, 1);
    const unit = rough > 36e11 ? 36e11 : rough > 6e10 ? 6e10 : 1;
    const step = roundStep(rough / unit) * unit;
    const ticks = [];
    for (let i = Math.ceil(first / step); i * step <= last; i++) ticks.push([this.position(i * step), clock(i * step, step)]);
    return ticks;
  }
}

/**
 * For each of `width` columns of pixels, the highest value of any point in it, so that no peak is
 * too brief to be drawn. `values` gives a point's list of values; the result has one array for each.
 */
function envelopes(points, place, width, values) {
  const result = values(points[0]).map(() => new Float64Array(width));
  points.forEach((point, i) => {
    const from = Math.min(Math.floor(place(point.time)), i + 1 < points.length ? Infinity : width - 1);
    const to = i + 1 < points.length ? Math.max(Math.floor(place(points[i + 1].time)), from + 1) : width;
    if (to <= 0 || from >= width) return;
    values(point).forEach((value, layer) => {
      const columns = result[layer];
      for (let x = Math.max(from, 0); x < Math.min(to, width); x++) columns[x] = Math.max(columns[x], value);
    });
  });
  return result;
}

/** The outline of columns that stand on the line y(0), from `left`. */
function areaPath(columns, left, y) {
  let path = `M${left} ${y(0)}`;
  columns.forEach((value, x) => {
    if (value !== columns[x - 1]) path += `H${left + x}V${y(value)}`;
  });
  return `${path}H${left + columns.length}V${y(0)}Z`;
}
