// The options of `inspect`, and their defaults.

export type Stylize = (text: string, style: string) => string;

export interface Options {
  showHidden: boolean;
  depth: number | null;
  colors: boolean;
  customInspect: boolean;
  showProxy: boolean;
  maxArrayLength: number;
  maxStringLength: number;
  breakLength: number;
  compact: boolean | number;
  sorted: boolean | ((left: string, right: string) => number);
  getters: boolean | "get" | "set";
  numericSeparator: boolean;
}

/** Options that we do not know are kept too, for custom inspectors. */
export interface Settings extends Options {
  stylize: Stylize;
}

export const CUSTOM = Symbol.for("nodejs.util.inspect.custom");

export const defaultOptions: Options = Object.seal({
  showHidden: false,
  depth: 2,
  colors: false,
  customInspect: true,
  showProxy: false,
  maxArrayLength: 100,
  maxStringLength: 10_000,
  breakLength: 80,
  compact: 3,
  sorted: false,
  getters: false,
  numericSeparator: false,
});

export const plain: Stylize = (text) => text;
