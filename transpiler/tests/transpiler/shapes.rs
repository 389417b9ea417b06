use crate::body;

const NO_VALUE: &str = "return __snippet.lastExpression();";

fn value(expression: &str) -> String {
    format!("return __snippet.lastExpression(await ({expression}));")
}

#[test]
fn the_last_expression_is_the_result() {
    assert_eq!(body("1 + 1"), value("1 + 1"));
    assert_eq!(body("a, b"), value("a, b"));
    assert_eq!(body("'text'"), value("'text'"));
    assert_eq!(body("x as number // note"), value("x"));
    assert_eq!(body("f(); function f() {} type T = 1; interface I {}"), format!("function f() {{}} {}", value("f()")));
}

#[test]
fn other_endings_have_no_value() {
    for source in
        ["", "// note", "f(); const a = 1", "if (a) b", "f(); namespace N { g() }", "'use strict'; function f() {}"]
    {
        assert!(body(source).ends_with(NO_VALUE), "{source}");
    }
}

#[test]
fn exports_after_the_last_expression_still_run_in_order() {
    assert_eq!(
        body("f(); export const a = g()"),
        "\"use strict\"; const __snippet1_last = (0, f()); const a = g(); \
         return __snippet.lastExpression(await __snippet1_last);"
    );
}

#[test]
fn a_default_export_that_is_never_named_again_is_called() {
    for source in [
        "export default function main() { main() }",
        "function main() {} export default main",
        "const main = () => main(); export default main as Function",
        "function main() {} export { main, main as default }",
        "export default function main() {} function other(main) { main() } a.main; type T = typeof main",
        "export default async () => 1",
        "export default make()",
        "export { default } from 'a'",
        "export { a as default } from 'a'",
        "export * as default from 'a'",
        "export = () => 1",
    ] {
        let code = body(source);
        assert!(code.contains("return __snippet.defaultExport(await __snippet.callIfFunction("), "{code}");
        assert!(!code.contains("lastExpression"), "{code}");
    }
}

#[test]
fn a_default_export_that_is_named_again_counts_only_if_it_is_no_function() {
    assert_eq!(
        body("export default function main() {} await main()"),
        "\"use strict\"; function main() {} const __snippet1_last = (0, await main()); \
         if (typeof main !== \"function\") return __snippet.defaultExport(await main); \
         return __snippet.lastExpression(await __snippet1_last);"
    );
    assert!(!body("export default class A {} new A()").contains("lastExpression"));
}

#[test]
fn imports_are_hoisted_in_order() {
    assert_eq!(
        body(
            "f(); import d, { a, b as c } from 'x' with { type: 'json' }; import * as n from 'y'; import 'z'; export * from 'w'; let e"
        ),
        format!(
            "\"use strict\"; \
             const {{ default: d, a: a, b: c }} = await __snippet.import(\"x\", [\"default\", \"a\", \"b\"], {{ type: 'json' }}); \
             const n = await __snippet.import(\"y\", []); await __snippet.import(\"z\", []); \
             await __snippet.import(\"w\", []); f(); let e; {NO_VALUE}"
        )
    );
}

#[test]
fn imports_from_files_are_read_through_the_namespace() {
    let code = body("import { a } from './x'; [a, { a }, a(), a`t`, a?.(), new a(), (a) => a]");
    let expected = "[N.a, { a: N.a }, (0, N.a)(), (0, N.a)`t`, (0, N.a)?.(), new N.a(), (a)=>a]";
    assert!(code.ends_with(&value(&expected.replace('N', "__snippet1_import"))), "{code}");
}

#[test]
fn imports_of_types_vanish_and_leave_the_code_sloppy() {
    for source in [
        "import type A from 'a'",
        "import { type A } from 'a'",
        "import { A } from 'a'; type B = A",
        "import type A = require('a')",
        "export type { A } from 'a'",
        "export type * from 'a'",
        "export interface I {}",
    ] {
        assert_eq!(body(source), NO_VALUE, "{source}");
    }
}

#[test]
fn import_meta_is_the_hosts_and_dynamic_import_stays() {
    assert_eq!(body("import(import.meta.url)"), value("import(__snippet.meta.url)"));
}

#[test]
fn a_snippet_may_declare_the_name_of_the_host() {
    assert_eq!(body("let __snippet, __snippet$"), "let __snippet, __snippet$; return __snippet$$.lastExpression();");
}

#[test]
fn fences_shebangs_and_byte_order_marks_are_dropped() {
    for source in [
        "```\nf()\n```",
        "\n  ```ts\r\nf()\r\n  ```\r\n\r\n",
        "`````typescript title=\"a.ts\"\nf()\n``````",
        "~~~js\nf()\n~~~",
        "```js\nf()```",
        "```js\nf()",
        "```f()```",
        "```js f()```",
        "\u{feff}f()",
        "#!/usr/bin/env -S npx zx\nf()",
        "\u{feff}```js\n#!/usr/bin/env node\nf()\n```",
    ] {
        assert_eq!(body(source), value("f()"), "{source:?}");
    }
    assert_eq!(body("```js\n`a````"), value("`a`"));
    assert_eq!(body("~~~a"), value("~~~a"));
}

#[test]
fn await_is_never_taken_for_a_function() {
    assert_eq!(body("await (a as T).b"), value("await a.b"));
}

#[test]
fn each_kind_of_type_syntax_is_noticed_on_its_own() {
    for (typescript, javascript) in [
        ("a!", "a"),
        ("a as const", "a"),
        ("<const>a", "a"),
        ("f<T>(a)", "f(a)"),
        ("f<T>", "f"),
        ("<T>(a) => a", "(a) => a"),
        ("(a?) => a", "(a) => a"),
        ("function f([a]?, {b}?) {}", "function f([a], {b}) {}"),
        ("function f(this) {}", "function f() {}"),
        ("function f(); function f() {}", "function f() {}"),
        ("declare const a", ""),
        ("declare class A {}", ""),
        ("declare global {}", ""),
        ("abstract class A { abstract m() }", "class A {}"),
        ("class A implements I {}", "class A {}"),
        ("class A { private constructor() {} }", "class A { constructor() {} }"),
        ("class A { constructor(readonly a) {} }", "class A { a; constructor(a) { this.a = a } }"),
        ("class A { public m() {} }", "class A { m() {} }"),
        ("class A { override m() {} }", "class A { m() {} }"),
        ("class A { m?() {} }", "class A { m() {} }"),
        ("class A { readonly a }", "class A { a }"),
        ("class A { readonly #a }", "class A { #a }"),
        ("class A { a? }", "class A { a }"),
        ("class A { a! }", "class A { a }"),
        ("class A { declare a }", "class A {}"),
        ("let f = () => <T>{ a }", "let f = () => ({ a })"),
        ("(a?.b)!.c", "(a?.b).c"),
    ] {
        assert_eq!(body(typescript), body(javascript), "{typescript}");
    }
}

#[test]
fn sloppy_javascript_passes_through() {
    for source in
        ["with (a){ b; }", "a = 010;", "var package, yield, let;", "delete a;", "a = [1, , ];", "function f(await) {}"]
    {
        assert_eq!(body(&format!("{source} let z")), format!("{source} let z; {NO_VALUE}"));
    }
}

#[test]
fn javascript_that_is_not_typescript_passes_through() {
    assert_eq!(body("a ? (b) : c => d"), value("a ? (b) : (c)=>d"));
    assert_eq!(body("a\n<!-- comment"), value("a"));
}
