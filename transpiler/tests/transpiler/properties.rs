use fastrand::Rng;
use run_code_transpiler::{ModuleOptions, excerpt, module, snippet};

use crate::{at, position_of};

/// Spaces part the tokens, `@@` stands for a unique name, and `#N` for a number unique to the copy.
const STATEMENTS: &[&str] = &[
    "const @@ : Map < string , number > = new @@ ( 'é😀' , @@ ) ;",
    "@@ . @@ ( `a\r\n${ @@ }😀` , /[(]\\//u ) [ @@ ] ?. @@ ;",
    "function @@ < T > ( a : T , b ? : T ) : void { @@ ( a as T ) ; }",
    "class @@ extends @@ implements I { private a = @@ ; constructor ( readonly b = @@ ) { super ( ) ; } }",
    "@ decorate class C#N { @ decorate accessor a = @@ ; m ( ) { @@ ( ) ; } }",
    "enum E#N { A = @@ ( ) , B = 2 }",
    "namespace N#N { export const a = @@ ; }",
    "for await ( const { a = @@ } of @@ ) if ( @@ ) @@ ; else @@ ;",
    "import { a as a#N } from './a' ; @@ ( a#N ) ;",
    "export const @@ = async ( ) => < T > { a : await @@ } satisfies T ;",
    "try { using a = @@ ; } catch { @@ `t` ; }",
];

const GAPS: &[&str] = &[" ", "  ", "\t", " /* é😀 ( */ "];
const LINE_BREAKS: &[&str] = &["\n", "\r\n", "\r", "\u{2028}", " // ' (\n", " "];

/// A valid program, and the unique names in it.
fn program(rng: &mut Rng) -> (String, Vec<String>) {
    let (mut source, mut names) = (String::new(), Vec::new());
    for copy in 0..rng.usize(1..6) {
        for token in rng.choice(STATEMENTS).unwrap().split(' ') {
            if token == "@@" {
                names.push(format!("name{}é", names.len()));
                source += &names[names.len() - 1];
            } else {
                source += &token.replace("#N", &copy.to_string());
            }
            source += rng.choice(GAPS).unwrap();
        }
        source += rng.choice(LINE_BREAKS).unwrap();
    }
    (source, names)
}

#[test]
fn every_name_maps_back_to_where_it_was_written() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..500 {
        let (source, names) = program(&mut rng);
        let transpiled = snippet(&source, &Default::default()).expect(&source);
        for name in names {
            let emitted = position_of(&transpiled.code, transpiled.code.find(&name).expect(&source));
            let written = position_of(&source, source.find(&name).unwrap());
            assert_eq!(transpiled.map.original(emitted), Some(written), "{name} in {source}");
        }
    }
}

const SPLINTERS: &[&str] = &[
    "(",
    ")",
    "{",
    "}",
    "[",
    "]",
    "<",
    ">",
    "`",
    "${",
    "'",
    "\"",
    "\\",
    "/",
    "/*",
    "//",
    "#",
    "#!",
    "@",
    "```",
    "~~~",
    "\n",
    "\r",
    "\u{2028}",
    "\u{feff}",
    "😀",
    "\0",
    "=",
    "=>",
    "...",
    "?.",
    "!",
    ":",
    ";",
    ",",
    " export ",
    " default ",
    " import ",
    " declare ",
    " as ",
    " static ",
    " await ",
    " return ",
    " class ",
    " enum ",
    " namespace ",
    " __snippet ",
    "<a b={",
    "</a>",
];

fn mutate(rng: &mut Rng, source: &mut String) {
    let start = source.floor_char_boundary(rng.usize(..=source.len()));
    let end = source.floor_char_boundary(start + rng.usize(..12));
    match rng.u8(..8) {
        0 => source.truncate(start),
        1 => source.insert_str(0, rng.choice(SPLINTERS).unwrap()),
        2 | 3 => source.replace_range(start..end, ""),
        4 => source.replace_range(start..end, rng.choice(SPLINTERS).unwrap()),
        _ => source.insert_str(start, rng.choice(SPLINTERS).unwrap()),
    }
}

#[test]
fn mutated_code_is_transpiled_or_refused_at_a_position_inside_it() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..5000 {
        let (mut source, _) = program(&mut rng);
        for _ in 0..rng.usize(1..3) {
            mutate(&mut rng, &mut source);
        }
        let end = position_of(&source, source.len());
        let options = ModuleOptions { jsx: rng.bool(), format: None };
        for outcome in [
            snippet(&source, &Default::default()),
            module(&source, options, &Default::default()).map(|(transpiled, _)| transpiled),
        ] {
            let position = match outcome {
                Ok(transpiled) => transpiled.map.original(at(rng.u32(..20), rng.u32(..80))),
                // Only a caught panic has no position.
                Err(error) => Some(error.position.expect(&source)),
            };
            if let Some(position) = position {
                assert!(position <= end, "{position:?} in {source}");
                assert!(excerpt(&source, position).ends_with('^'), "{position:?} in {source}");
            }
        }
    }
}
