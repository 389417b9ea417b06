use run_code_transpiler::snippet;

use crate::{at, position_of};

/// Checks that the token after `§` in `emitted`, a piece of the output, maps to the `§` in `written`.
#[track_caller]
fn assert_maps(written: &str, emitted: &str) {
    let source = written.replace('§', "");
    let transpiled = snippet(&source, &Default::default()).expect(written);
    let code = &transpiled.code;
    let offset = code.find(&emitted.replace('§', "")).expect(code) + emitted.find('§').unwrap();
    let expected = position_of(&source, written.find('§').unwrap());
    assert_eq!(transpiled.map.original(position_of(code, offset)), Some(expected), "{written}\n{code}");
}

#[test]
fn the_tokens_that_v8_points_at_map_exactly() {
    for (written, emitted) in [
        ("let a: T;   throw   §new Error()", "§new"),
        ("a\n  .b /* . */\n  .§c", ".§c"),
        ("(a as T)  §[0]", "§[0"),
        ("a.b  §?.  c", "§?."),
        ("f(1, 2,)  /* ( */ §(3)", "§(3"),
        ("f()<() => void>§(3)", "§(3"),
        ("f()! §(3)", "§(3"),
        ("a.b   §= 1", "§= 1"),
        ("'//'   §+   1n", "§+"),
        ("a  §instanceof  b", "§instanceof"),
        ("f()  §`t`", "§`t"),
        ("let a  =  §await  b", "§await"),
        ("enum E { A = §f() }", "§f()"),
        ("class A { constructor(private a = §f()) {} }", "§f()"),
        ("@d class A { m() { §f() } }", "§f();"),
    ] {
        assert_maps(written, emitted);
    }
}

#[test]
fn columns_count_utf16_units_and_every_line_break_counts() {
    for written in [
        "g('é😀', §f())",
        "a\r\nb\r\n  §f()",
        "a\rb\u{2028}c\u{2029} §f()",
        "g('\u{2028}', `\r\n😀${§f()}`)",
        "\u{feff}§f()",
        "\n```ts\n#!/usr/bin/env zx\n §f()\n```",
    ] {
        assert_maps(written, "§f()");
    }
}

#[test]
fn generated_calls_map_to_what_they_stand_for() {
    assert_maps("f()\n  §import { a } from 'a'", ".§import(");
    assert_maps("f()\n  §import { a } from 'a'", "§await __snippet.import");
    assert_maps("import { a } from './a'\n §a (1)", ".a)§(1");
    assert_maps("let a\n §export default () => 1", "§callIfFunction");
    assert_maps("let a\n §f(a)", "§await");
}

#[test]
fn the_wrapper_and_what_lies_outside_the_output_map_to_nothing() {
    let map = snippet("f()", &Default::default()).unwrap().map;
    for position in [at(1, 1), at(0, 0), at(99, 1)] {
        assert_eq!(map.original(position), None);
    }
}
