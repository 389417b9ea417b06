use run_code_transpiler::Format::{self, CommonJs, Esm};
use run_code_transpiler::{ModuleOptions, module};

use crate::{at, flatten, position_of};

#[track_caller]
fn transpile(source: &str, jsx: bool, format: Option<Format>) -> (String, Format) {
    let (transpiled, format) = module(source, ModuleOptions { jsx, format }, &Default::default()).expect(source);
    (flatten(&transpiled.code), format)
}

#[test]
fn syntax_decides_the_format() {
    for (source, code, format) in [
        ("export const a: number = 1", "export const a = 1;", Esm),
        ("import { a, T } from 'a'; a as T", "import { a } from 'a'; a;", Esm),
        ("import { T } from 'a'; export {}", "", Esm),
        ("await a", "await a;", Esm),
        ("import.meta.url", "import.meta.url;", Esm),
        ("async function f() { await a }", "async function f() { await a; }", CommonJs),
        ("import { T } from 'a'; exports.a = 1 as T", "exports.a = 1;", CommonJs),
        ("import a = require('a'); export = a", "const a = require(\"a\"); module.exports = a;", CommonJs),
        ("export import a = require('a')", "const a = require(\"a\"); exports.a = a;", CommonJs),
        ("\u{feff}#!/usr/bin/env tsx\nif (a) return", "if (a) return;", CommonJs),
    ] {
        assert_eq!(transpile(source, false, None), (code.to_owned(), format), "{source}");
    }
}

#[test]
fn a_given_format_holds_unless_the_code_cannot_run_in_it() {
    assert_eq!(transpile("f()", false, Some(Esm)).1, Esm);
    assert_eq!(transpile("f()", false, Some(CommonJs)).1, CommonJs);
    assert_eq!(transpile("export default 1", false, Some(CommonJs)).1, Esm);
}

#[test]
fn commonjs_forms_work_in_an_es_module() {
    let (code, _) = transpile("import a = require('a'); export = a", false, Some(Esm));
    assert!(code.contains(".createRequire(import.meta.url)(\"a\")"), "{code}");
    assert!(code.contains("as default") && code.contains("as \"module.exports\""), "{code}");
}

#[test]
fn jsx_loads_its_runtime_in_the_format_of_the_file() {
    let (code, format) = transpile("export default <p>it's {a as T}</p>", true, None);
    assert!(code.contains("from \"react/jsx-runtime\"") && format == Esm, "{code}");
    let (code, format) = transpile("/** @jsxImportSource preact */\nexports.a = <></>", true, None);
    assert!(code.contains("require(\"preact/jsx-runtime\")") && format == CommonJs, "{code}");
}

#[test]
fn helpers_follow_the_directive_and_leave_names_free() {
    let (code, _) = transpile("'use strict'; function toPrimitive() {} @d class A {}", false, None);
    assert!(code.starts_with("\"use strict\";"), "{code}");
    assert_eq!(code.matches("function toPrimitive(").count(), 1, "{code}");
}

#[test]
fn positions_refer_to_the_file() {
    let (transpiled, _) =
        module("type T = 1\n\nexport const a: T = fail()", ModuleOptions::default(), &Default::default()).unwrap();
    let call = position_of(&transpiled.code, transpiled.code.find("fail").unwrap());
    assert_eq!(transpiled.map.original(call), Some(at(3, 21)));
    assert_eq!(module("\nlet 1", ModuleOptions::default(), &Default::default()).unwrap_err().position.unwrap().line, 2);
}
