//! From the text of a config file to JSON of the right shape, or to an error with its position.

use std::path::Path;

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};
use run_code_policy::quote;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::settings::{self, BackendLayer};
use crate::shape::{Key, Shape, TEXT};
use crate::{ConfigError, packages};

struct Fault {
    offset: usize,
    problem: String,
}

/// An editor empties a file before it writes it, so taking that for no settings would drop the file's restrictions.
const EMPTY: &str =
    "the file holds no settings; if it is being saved, try again, and if it should have none, write {} in it";

/// Parses JSON, with comments and trailing commas.
fn syntax(text: &str) -> Result<ast::Value<'_>, Fault> {
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    match jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options) {
        Ok(parsed) => parsed.value.ok_or_else(|| Fault { offset: 0, problem: EMPTY.into() }),
        Err(error) => Err(Fault { offset: error.range().start, problem: format!("invalid JSON: {}", error.kind()) }),
    }
}

pub fn parse(file: &Path, bytes: &[u8]) -> Result<Value, ConfigError> {
    interpret(file, bytes, |root| {
        let value = check(root, &settings::SHAPE, "", &settings::SHAPE)?;
        check_variables(root)?;
        check_backend(root, &value)?;
        Ok(value)
    })
}

pub fn parse_as(file: &Path, bytes: &[u8], shape: &Shape) -> Result<Value, ConfigError> {
    interpret(file, bytes, |root| check(root, shape, "", shape))
}

/// Checks that a file is an object with known keys, each once, whatever their values are.
pub fn check_top_keys(file: &Path, bytes: &[u8], shape: &Shape) -> Result<(), ConfigError> {
    interpret(file, bytes, |root| match root.as_object() {
        Some(object) => check_object(object, shape, "", shape, |_, _, _| Ok(Value::Null)).map(drop),
        None => check(root, shape, "", shape).map(drop),
    })
}

/// Reads a string at the top of a file whose other keys are not ours to judge.
pub fn string_in(file: &Path, bytes: &[u8], name: &str) -> Result<Option<String>, ConfigError> {
    let found = interpret(file, bytes, |root| {
        let object = root.as_object();
        let property = object.and_then(|object| object.properties.iter().rfind(|each| each.name.as_str() == name));
        property.map(|property| check(&property.value, &TEXT, name, &TEXT)).transpose()
    });
    Ok(found?.and_then(|value| value.as_str().map(str::to_owned)))
}

fn interpret<T>(
    file: &Path,
    bytes: &[u8],
    meaning: impl Fn(&ast::Value<'_>) -> Result<T, Fault>,
) -> Result<T, ConfigError> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // To the parser a bare carriage return ends no comment, which would swallow the rest of the file.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let checked = match text.find(|character| character == '\0' || (is_malformed && character == '\u{fffd}')) {
        // Some file systems show a file's new length before its contents.
        Some(offset) if text[offset..].bytes().all(|byte| byte == 0) => {
            Err(Fault { offset, problem: "the file ends in NUL bytes; try again, or save it again as UTF-8".into() })
        }
        Some(offset) => Err(Fault { offset, problem: "this is not UTF-8; save the file as UTF-8".into() }),
        None => syntax(&text).and_then(|root| meaning(&root)),
    };
    checked.map_err(|Fault { offset, problem }| {
        let before = &text[..text.floor_char_boundary(offset)];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
        ConfigError::Invalid { file: file.to_owned(), line, column, problem: quote::plain(&problem) }
    })
}

/// Checks a value against its shape. `whole` is the shape of the file.
fn check(value: &ast::Value<'_>, shape: &Shape, at: &str, whole: &Shape) -> Result<Value, Fault> {
    let place = if at.is_empty() { "the config" } else { at };
    let fault = |problem: String| Fault { offset: value.start(), problem };
    let mismatch = || fault(format!("{place} must be {}", expected(shape)));
    match (shape, value) {
        (Shape::Boolean, ast::Value::BooleanLit(boolean)) => Ok(boolean.value.into()),
        (&Shape::Integer { least, most }, ast::Value::NumberLit(number)) => {
            let fits = |number: &f64| number.fract() == 0.0 && (least as f64..=most as f64).contains(number);
            Ok((number.value.parse().ok().filter(fits).ok_or_else(mismatch)? as u64).into())
        }
        (Shape::Text(check), ast::Value::StringLit(text)) => match check(&text.value) {
            Ok(()) => Ok(text.value.as_ref().into()),
            Err(problem) => Err(fault(format!("{place}: {}: {problem}", quote::json(&text.value)))),
        },
        (Shape::Word(words, _), ast::Value::StringLit(text)) if words.contains(&&*text.value) => {
            Ok(text.value.as_ref().into())
        }
        (Shape::Word(words, why), ast::Value::StringLit(text)) => {
            let hint = nearest(&text.value, words.iter().copied()).map(|word| format!("; did you mean \"{word}\"?"));
            let (given, hint) = (quote::json(&text.value), hint.unwrap_or_default());
            Err(fault(format!("{place} is {given}, but must be {}: {why}{hint}", expected(shape))))
        }
        (Shape::FilledList(_), ast::Value::Array(array)) if array.elements.is_empty() => {
            Err(fault(format!("{place} is empty; give it at least one entry")))
        }
        (Shape::List(item) | Shape::FilledList(item), ast::Value::Array(array)) => {
            array.elements.iter().map(|each| check(each, item, at, whole)).collect()
        }
        (Shape::Object(_) | Shape::Map(..), ast::Value::Object(object)) => {
            check_object(object, shape, at, whole, |value, inner, path| check(value, inner, path, whole))
        }
        (Shape::TextOr(text, _), ast::Value::StringLit(_)) => check(value, text, at, whole),
        (Shape::TextOr(_, other @ Shape::FilledList(_)), ast::Value::Array(_))
        | (Shape::TextOr(_, other), ast::Value::Object(_)) => check(value, other, at, whole),
        _ => Err(mismatch()),
    }
}

fn check_object(
    written: &ast::Object<'_>,
    shape: &Shape,
    at: &str,
    whole: &Shape,
    check_value: impl Fn(&ast::Value<'_>, &Shape, &str) -> Result<Value, Fault>,
) -> Result<Value, Fault> {
    let mut object = Map::new();
    for property in &written.properties {
        let name = property.name.as_str();
        let path = if at.is_empty() { name.to_owned() } else { format!("{at}.{name}") };
        let fault = |problem: String| Fault { offset: property.start(), problem };
        let inner = match shape {
            Shape::Object(keys) => {
                let known = keys.iter().find(|key| key.name == name);
                &known
                    .ok_or_else(|| fault(format!("unknown key {}; {}", quote::json(&path), advice(name, keys, whole))))?
                    .shape
            }
            Shape::Map(check_name, inner) => {
                check_name(name).map_err(|problem| fault(format!("{at}: {}: {problem}", quote::json(name))))?;
                inner
            }
            other => other,
        };
        if object.insert(name.to_owned(), check_value(&property.value, inner, &path)?).is_some() {
            return Err(fault(format!("the key {} appears twice; merge the two", quote::json(&path))));
        }
    }
    if let Shape::Object(keys) = shape
        && let Some(missing) = keys.iter().find(|key| key.is_required && !object.contains_key(key.name))
    {
        return Err(Fault { offset: written.start(), problem: format!("{at}.{} is missing; add it", missing.name) });
    }
    Ok(object.into())
}

fn check_backend(root: &ast::Value<'_>, checked: &Value) -> Result<(), Fault> {
    let Some(written) = root.as_object().and_then(|root| root.get_object("backend")) else { return Ok(()) };
    match BackendLayer::deserialize(&checked["backend"]).ok().and_then(|layer| layer.contradiction()) {
        Some(problem) => Err(Fault { offset: written.start(), problem: format!("backend: {problem}") }),
        None => Ok(()),
    }
}

/// Checks that each package has a global of its own.
fn check_variables(root: &ast::Value<'_>) -> Result<(), Fault> {
    let Some(listed) = root.as_object().and_then(|root| root.get_object("packages")) else { return Ok(()) };
    let mut owners = std::collections::HashMap::new();
    for package in &listed.properties {
        let name = package.name.as_str();
        let chosen = package.value.as_object().and_then(|details| details.get_string("as"));
        let variable = chosen.map_or_else(|| packages::default_variable(name), |chosen| chosen.value.to_string());
        let checked = packages::check_variable(&variable).and_then(|()| match owners.insert(variable.clone(), name) {
            Some(other) => Err(format!("{other} has that name too")),
            None => Ok(()),
        });
        checked.map_err(|problem| Fault {
            offset: package.start(),
            problem: format!(
                "packages.{name} would be the global \"{variable}\", but {problem}; choose another with \"as\""
            ),
        })?;
    }
    Ok(())
}

fn expected(shape: &Shape) -> String {
    match shape {
        Shape::Boolean => "true or false".into(),
        Shape::Integer { least, most } if least == most => least.to_string(),
        Shape::Integer { least, most } => format!("a whole number from {least} to {most}"),
        Shape::Text(_) => "a string".into(),
        Shape::Word(words, _) => Vec::from_iter(words.iter().map(|word| quote::json(word))).join(" or "),
        Shape::List(Shape::Object(_)) => "a list of objects, in [ ]".into(),
        Shape::List(_) | Shape::FilledList(_) => "a list of strings, in [ ]".into(),
        Shape::Object(_) | Shape::Map(..) => "an object, in { }".into(),
        Shape::TextOr(text, other) => format!("{} or {}", expected(text), expected(other)),
    }
}

/// Suggests the nearest key here, else one that belongs elsewhere, else all that are known here.
fn advice(name: &str, keys: &[Key], file: &Shape) -> String {
    let names = || keys.iter().map(|key| key.name);
    let mut elsewhere = Vec::new();
    if let Shape::Object(top) = file {
        for outer in *top {
            elsewhere.push((outer.name, outer.name.to_owned()));
            if let Shape::Object(inner) = outer.shape {
                elsewhere.extend(inner.iter().map(|key| (key.name, format!("{}.{}", outer.name, key.name))));
            }
        }
    }
    let misplaced = elsewhere.iter().find(|(last, _)| *last == name).map(|(_, path)| path.as_str());
    let whole = || nearest(name, elsewhere.iter().map(|(_, path)| path.as_str()));
    match misplaced.or_else(|| nearest(name, names())).or_else(whole) {
        Some(key) if let Some((outer, inner)) = key.split_once('.') => {
            format!(r#"did you mean "{key}", written "{outer}": {{"{inner}": ...}}?"#)
        }
        Some(key) if !names().any(|known| known == key) => format!("did you mean \"{key}\", at the top of the file?"),
        Some(key) => format!("did you mean \"{key}\"?"),
        None => format!("the keys here are {}", Vec::from_iter(names()).join(", ")),
    }
}

fn nearest<'w>(given: &str, words: impl Iterator<Item = &'w str>) -> Option<&'w str> {
    let given = String::from_iter(given.chars().take(64)).to_lowercase();
    let scored = words.map(|word| (strsim::jaro_winkler(&given, &word.to_lowercase()), word));
    scored.filter(|(score, _)| *score > 0.75).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, word)| word)
}
