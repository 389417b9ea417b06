// Stands in for `node:test`, which pi-run-code lacks and some of Node's tests of other modules are written with.
// Tests run one after another, and the first failure ends the run.
const assert = require("node:assert");

class Scope {
  hooks = { before: [], after: [], beforeEach: [], afterEach: [] };
  queue = Promise.resolve();

  constructor(parent) {
    this.parent = parent;
  }

  inherited(kind) {
    return [...(this.parent?.inherited(kind) ?? []), ...this.hooks[kind]];
  }

  add(name, job) {
    unfinished.add(job);
    this.queue = this.queue.then(async () => {
      try {
        await callAll(this.hooks.before.splice(0));
        await job();
      } catch (error) {
        console.error(`${name}:`, error);
        process.exit(1);
      }
      unfinished.delete(job);
    });
    return this.queue;
  }

  async finish() {
    await this.queue;
    await callAll(this.hooks.after.splice(0));
  }
}

const unfinished = new Set();
const root = new Scope();
let current = root;

function call(body, context) {
  if (body.length < 2) return body.call(context, context);
  return new Promise((resolve, reject) => body.call(context, context, (error) => (error ? reject(error) : resolve())));
}

async function callAll(hooks, context) {
  for (const hook of hooks) await call(hook, context);
}

function parse(args) {
  const [name, options, body] = ["string", "object", "function"].map((type) => args.find((arg) => typeof arg === type));
  return { name: name ?? "test", options: options ?? {}, body: body ?? (() => {}) };
}

/** In the words of `common.skip`, so that the file does not count as passed. */
const skip = (reason) => console.log(`1..0 # Skipped: ${reason}`);

/** Records calls. What it replaces is put back by `restoreAll`. */
function mocker() {
  const restorers = [];
  function fn(original = () => {}, implementation = original) {
    const once = [];
    const calls = [];
    function mocked(...args) {
      const call = { arguments: args, this: this };
      calls.push(call);
      call.result = Reflect.apply(once.shift() ?? implementation, this, args);
      return call.result;
    }
    mocked.mock = { calls, callCount: () => calls.length, mockImplementationOnce: (next) => once.push(next) };
    return mocked;
  }
  function method(object, name, implementation) {
    const original = object[name];
    restorers.push(() => Reflect.set(object, name, original));
    object[name] = fn(original, implementation);
    return object[name];
  }
  return { fn, method, restoreAll: () => restorers.splice(0).reverse().forEach((restore) => void restore()) };
}

function hookSetters(scope) {
  const setter = (kind) => [kind, (hook) => scope().hooks[kind].push(hook)];
  return Object.fromEntries(Object.keys(root.hooks).map(setter));
}

function addTest(parent, args) {
  const { name, options, body } = parse(args);
  if (options.skip || options.todo) return skip(name);
  return parent.add(name, async () => {
    const scope = new Scope(parent);
    const context = {
      ...hookSetters(() => scope),
      name,
      assert,
      skip,
      mock: mocker(),
      signal: new AbortController().signal,
      diagnostic: console.log,
      test: (...inner) => addTest(scope, inner),
    };
    await callAll(parent.inherited("beforeEach"), context);
    await call(body, context);
    await scope.finish();
    await callAll(parent.inherited("afterEach"), context);
    context.mock.restoreAll();
  });
}

function suite(...args) {
  const { name, options, body } = parse(args);
  if (options.skip || options.todo) return skip(name);
  const parent = current;
  const scope = new Scope(parent);
  const turn = Promise.withResolvers();
  scope.queue = turn.promise;
  current = scope;
  const declared = body();
  current = parent;
  return parent.add(name, async () => {
    turn.resolve();
    await declared;
    await scope.finish();
  });
}

const test = (...args) => addTest(current, args);

setImmediate(() => root.finish());
process.on("exit", (status) => {
  if (status === 0) assert.strictEqual(unfinished.size, 0, "a test never finished");
});

module.exports = test;
Object.assign(test, { skip }, hookSetters(() => current));
// One by one, so that `import` finds the names.
module.exports.test = test;
module.exports.it = test;
module.exports.mock = mocker();
module.exports.suite = suite;
module.exports.describe = suite;
module.exports.before = test.before;
module.exports.after = test.after;
module.exports.beforeEach = test.beforeEach;
module.exports.afterEach = test.afterEach;
