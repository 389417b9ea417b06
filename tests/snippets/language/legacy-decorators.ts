import assert from "node:assert/strict";

const seen: unknown[] = [];
const inject = (token: string) => (_target, key, index) => void seen.push([token, key, index]);
const column = (_target, key) => void seen.push(key);
const service = (Class) => void seen.push(Class.name);
function loud(_target, _key, descriptor) {
  const method = descriptor.value;
  descriptor.value = function (...args) {
    return method.apply(this, args).toUpperCase();
  };
}

@service
class Greeter {
  @column title = "dr";
  constructor(@inject("name") private name: string) {}
  @loud greet(@inject("word") word: string) {
    return `${word} ${this.title} ${this.name}`;
  }
}

assert.equal(new Greeter("who").greet("hi"), "HI DR WHO");
assert.deepEqual(seen, ["title", ["word", "greet", 0], ["name", undefined, 0], "Greeter"]);
