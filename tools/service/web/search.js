// The search: a graph of its runs, above the decisions of one of them.

import { clamp, coalesced, fill, h, notice, svg, watchLooks } from "./dom.js";
import { bindKeys } from "./keys.js";
import { List } from "./list.js";
import { count, number, signed } from "./wording.js";

const LANE = 84;
const [LEFT, RIGHT] = [76, 200];
const ROOM_FOR_NODES = 5;
const ROOM_FOR_LABELS = 68;
const LETTER_WIDTH = 6.7;
const WIDEST_STEP = 150;

export class SearchView {
  #graph = { runs: [], chosen: null };
  #run = 0;
  #isPinned = false;
  #drawing = h(".graph");
  #caption = h(".toolbar");

  constructor(signal) {
    this.draw = coalesced(() => this.#draw());
    this.list = new List(signal, "Decisions", { render: (index) => this.#render(index), select: this.draw });
    const titles = ["", "at event", "task", "call", "cost so far", "choices, with their estimated costs"];
    const heading = h(".row.decision.heading", titles.map((title) => h("span", title)));
    this.element = h(".log.search", this.#drawing, this.#caption, heading, this.list.element);
    this.list.bindKeys(signal);
    bindKeys(signal, [
      ["]", "Next run", () => this.#choose(this.#run + 1, this.list.selected)],
      ["[", "Previous run", () => this.#choose(this.#run - 1, this.list.selected)],
    ]);
    watchLooks(this.#drawing, signal, this.draw);
  }

  show(graph, job) {
    [this.#graph, this.job] = [graph, job];
    if (!this.#isPinned) this.#run = job.state === "done" ? (graph.chosen ?? 0) : graph.runs.length - 1;
    this.element.classList.toggle("empty", !graph.runs.length);
    this.#update(Math.max(0, this.list.selected));
    return this;
  }

  get #decisions() {
    return this.#graph.runs[this.#run]?.decisions ?? [];
  }

  #choose(run, decision) {
    this.#isPinned = true;
    this.#run = clamp(run, 0, this.#graph.runs.length - 1);
    this.#update(decision);
    this.list.select(decision);
  }

  #update(selected) {
    const run = this.#graph.runs[this.#run];
    const rules = this.#decisions.filter(({ rule }) => rule).length;
    const left = this.job.report?.search.unexplored;
    fill(
      this.#caption,
      run && [
        h("b", `Run ${this.#run + 1}`),
        h("span", `${count(run.decisions.length, "decision")}, ${count(rules, "rule")}`),
        run.parent != null && h("span", `leaves run ${run.parent + 1} at decision ${run.fork + 1}`),
        left > 0 && h("span", `${number(left)} more left untried by the budget`),
        h("span.tally", "match −3 · replace −1 · add or delete +1"),
      ],
    );
    this.list.reset(this.#decisions.length, selected);
  }

  #render(index) {
    const { position, task, call, cost, choices, chosen, rule } = this.#decisions[index];
    const chips = choices.map((choice, at) =>
      h(`span.choice.${at === chosen ? `taken.${choice.action}` : ""}`, action(choice), h("small", signed(choice.estimate))),
    );
    const cells = [`${index + 1}`, number(position), `${task}`, call, number(cost)].map((text) => h("span", text));
    const note = rule && h("span.rule", { title: "The replayer repeats this decision without asking" }, "◆ now a rule");
    return h(".row.decision", cells, h("span.choices", chips, note));
  }

  #draw() {
    const { runs, chosen } = this.#graph;
    if (!runs.length) {
      const why = this.job?.report?.steady ? "Steady replays alone judge a window, with no search." : "An exact replay needs no search.";
      const text = this.job?.state === "done" ? why : "The search has not started.";
      return fill(this.#drawing, notice(text));
    }
    const width = this.#drawing.clientWidth;
    const deepest = Math.max(...runs.map(({ decisions }) => decisions.length));
    const step = Math.min(WIDEST_STEP, (width - LEFT - RIGHT) / (deepest + 1));
    const layout = { step, x: (depth) => LEFT + (depth + 1) * step, y: (run) => run * LANE + 44 };
    const parts = runs.map((_, run) => this.#drawRun(run, layout));
    const marked = this.list.selected >= 0 && this.#place(this.#run, this.list.selected, layout);
    fill(
      this.#drawing,
      svg(
        "svg",
        { width, height: runs.length * LANE + 12, role: "img", "aria-label": "The search's runs" },
        runs.map((_, run) => svg("polyline.path", { points: this.#path(run, layout).join(" ") })),
        chosen != null && svg("polyline.path.chosen", { points: this.#path(chosen, layout).join(" ") }),
        parts,
        marked && svg("circle.marked", { cx: marked[0], cy: marked[1], r: 9 }),
      ),
    );
  }

  // A decision that a run shares with its parent lies in the parent's lane.
  #place(run, depth, layout) {
    const { parent, fork } = this.#graph.runs[run];
    return parent != null && depth <= fork ? this.#place(parent, depth, layout) : [layout.x(depth), layout.y(run)];
  }

  #path(run, layout) {
    const { decisions, fork } = this.#graph.runs[run];
    const end = Math.max(decisions.length, run && fork + 1);
    const places = Array.from({ length: end + 2 }, (_, index) => this.#place(run, index - 1, layout));
    return places.flatMap((place, index) => {
      const [x, y] = places[index - 1] ?? place;
      return y === place[1] ? [place] : [[x, place[1] - 12], [x + Math.min(12, layout.step), place[1]], place];
    });
  }

  #drawRun(run, layout) {
    const { decisions, parent, fork, state, cost } = this.#graph.runs[run];
    const [y, first] = [layout.y(run), parent == null ? 0 : fork + 1];
    const label = (style, x, dy, text) => svg(`text.${style}`, { x, y: y + dy }, text);
    const hasLabels = layout.step >= ROOM_FOR_LABELS;
    const nodes = decisions.slice(first).map((decision, offset) => {
      const [depth, x] = [first + offset, layout.x(first + offset)];
      const taken = decision.choices[decision.chosen];
      const title = svg("title", `${decision.call}: ${action(taken)}, at a cost of ${number(decision.cost)}`);
      const r = Math.min(5, layout.step / 2.5);
      const shape = decision.rule
        ? svg("path", { d: `M${x} ${y - 1.5 * r}l${1.5 * r} ${1.5 * r}l${-1.5 * r} ${1.5 * r}l${-1.5 * r} ${-1.5 * r}z` })
        : svg("circle", { cx: x, cy: y, r });
      const isMarked = run === this.#run && depth === this.list.selected;
      const letters = hasLabels ? Math.floor(layout.step / LETTER_WIDTH) : Infinity;
      const name = decision.call.length > letters ? `${decision.call.slice(0, letters - 1)}…` : decision.call;
      const labels = (hasLabels || isMarked) && [
        label("call", x, -14, name),
        label("verb", x + 7, 18, taken.deletes ? `delete ${taken.deletes}` : taken.action),
        label("cost", x + 7, 31, number(decision.cost)),
      ];
      const onpointerdown = () => this.#choose(run, depth);
      const isShown = layout.step >= ROOM_FOR_NODES || isMarked;
      return isShown && svg(`g.node.${taken.action}`, { onpointerdown }, title, shape, labels);
    });
    const forked = parent != null && decisions[fork];
    const end = layout.x(Math.max(decisions.length, first));
    const { done, total } = this.job.progress ?? {};
    const ending = state === "running" ? (total ? `${Math.floor((100 * done) / total)}% of the log` : "") : `cost ${number(cost)}`;
    const isChosen = run === this.#graph.chosen && state === "finished";
    const onpointerdown = () => this.#choose(run, Math.max(0, first - 1));
    return [
      nodes,
      forked && label("fork", layout.x(fork) + 7, -28, `${action(forked.choices[forked.chosen])} instead`),
      svg(`g.run.${run === this.#run ? "shown" : ""}`, { onpointerdown }, label("name", 14, 4, `run ${run + 1}`)),
      svg(
        `g.end.${state}.${isChosen ? "chosen" : ""}`,
        { onpointerdown },
        svg("rect", { x: end - 5, y: y - 5, width: 10, height: 10, rx: 2 }),
        label("state", end + 14, -3, isChosen ? "finished, chosen" : state),
        label("total", end + 14, 12, ending),
      ),
    ];
  }
}

function action({ action: verb, deletes }) {
  return deletes ? `delete ${number(deletes)}, ${verb}` : verb;
}
