// Old packages inherit with `http.Agent.call(this)`, and some leave out `new`. A class allows neither.

type Class = new (...args: never[]) => object;

/** The object that the constructor now running must set up, in place of a new one. */
let adopted: object | undefined;

/**
 * The base for a class that goes through `callable`, whose constructor must construct nothing before `super`.
 * `Base` itself must allow `Base.call(this)`.
 */
export function adopting<C extends Class>(Base: C): C {
  function Adopting(this: object, ...args: unknown[]): object {
    const self = adopted ?? this;
    adopted = undefined;
    Reflect.apply(Base, self, args);
    return self;
  }
  Adopting.prototype = Base.prototype;
  return Object.setPrototypeOf(Adopting, Base);
}

export function callable<C extends Class>(Class: C): C {
  function Callable(this: unknown, ...args: unknown[]): object {
    if (new.target) return Reflect.construct(Class, args, new.target);
    if (this instanceof Class) adopted = this;
    try {
      return Reflect.construct(Class, args);
    } finally {
      adopted = undefined;
    }
  }
  Callable.prototype = Class.prototype;
  Class.prototype.constructor = Callable;
  Object.defineProperty(Callable, "name", { value: Class.name });
  return Object.setPrototypeOf(Object.assign(Callable, Class), Object.getPrototypeOf(Class));
}
