// A recording's tasks in the order of the process tree, each with what the timeline draws.

const HANDOVERS = ["turn", "shared", "access", "call"];

// Each lane has its task, its place in the tree, and rising lists of its events: all of them, its
// signals, its handovers and its forced stops. `givers` has, for each handover, the lane that had
// the address space or the shared memory before, or -1.
export function lanesOf(events) {
  const lanes = inTreeOrder(events.summary.tasks);
  const byTask = new Map(lanes.map((lane, index) => [lane.task.number, Object.assign(lane, { index })]));
  const turns = new Map();
  let sharer = -1;
  for (let event = 0; event < events.count; event++) {
    const lane = byTask.get(events.task[event]);
    const [kind, name] = events.summary.names[events.name[event]];
    lane.events.push(event);
    if (kind === "signal") lane.signals.push(event);
    else if (kind === "own" && name === "stop") lane.stops.push(event);
    else if (kind === "own" && (HANDOVERS.includes(name) || (name === "start" && lane.isThread))) {
      const giver = { turn: turns.get(lane.task.pid), start: turns.get(lane.task.pid), shared: sharer }[name];
      lane.handovers.push(event);
      lane.givers.push(giver ?? -1);
      if (name === "shared") sharer = lane.index;
      else turns.set(lane.task.pid, lane.index);
    }
    if (!turns.has(lane.task.pid)) turns.set(lane.task.pid, lane.index);
  }
  return { lanes, byTask };
}

function inTreeOrder(tasks) {
  const children = new Map([0, ...tasks.map((task) => task.number)].map((number) => [number, []]));
  for (const task of tasks) {
    children.get(children.has(task.parent) && task.parent < task.number ? task.parent : 0).push(task);
  }
  const lanes = [];
  const pending = children.get(0).map((task) => ({ task, branch: "", indent: "" })).reverse();
  while (pending.length) {
    const { task, branch, indent } = pending.pop();
    const lists = { events: [], signals: [], handovers: [], givers: [], stops: [] };
    lanes.push({ task, branch, isThread: task.tid !== task.pid, ...lists });
    children.get(task.number).toReversed().forEach((child, fromEnd) => {
      const stem = indent.slice(-40);
      pending.push({ task: child, branch: stem + (fromEnd ? "├ " : "└ "), indent: stem + (fromEnd ? "│ " : "  ") });
    });
  }
  return lanes;
}
