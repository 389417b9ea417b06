//! Takes the credentials out of tools' config. Comments go too, for they often keep an old token.

use run_code_policy::variables::{is_secret_name, without_url_users};
use toml_edit::{DocumentMut, Item, Table, Value};

pub fn npm(text: &str) -> String {
    let is_kept = |line: &&str| {
        let key = line.split('=').next().unwrap_or_default().trim_start_matches('\u{feff}').trim();
        // What precedes a colon is a registry or a scope.
        let name = key.rsplit(':').next().unwrap_or_default();
        let is_secret = is_secret_name(name) || ["otp", "username", "keyfile", "certfile"].contains(&name);
        !key.starts_with(['#', ';']) && !is_secret
    };
    // A carriage return ends a line for npm, with or without a line feed.
    text.split_inclusive(['\r', '\n']).filter(is_kept).map(without_url_users).collect()
}

/// Empty if the text is not TOML, since nothing can then be said of what it holds.
pub fn cargo(text: &str) -> String {
    let lower = text.to_ascii_lowercase();
    let suspect = ["#", "@", "\\", "key", "token", "secret", "passw", "credential", "auth"];
    if !suspect.iter().any(|sign| lower.contains(sign)) {
        return text.to_owned();
    }
    let Ok(document) = text.parse::<DocumentMut>() else { return String::new() };
    DocumentMut::from(table(document.as_table().iter(), "")).to_string()
}

/// Builds the table anew, which leaves its comments behind.
fn table<'t>(entries: impl Iterator<Item = (&'t str, &'t Item)>, name: &str) -> Table {
    // The keys of these tables are names that the user chose, and not settings.
    let holds_names = matches!(name, "registries" | "source" | "alias" | "target" | "patch" | "profile");
    let mut kept = Table::new();
    kept.set_implicit(true);
    for (key, item) in entries {
        if (is_secret_name(key) && !holds_names) || key.contains("credential") {
            continue;
        }
        if let Some(inner) = item.as_table_like() {
            kept.insert(&without_url_users(key), Item::Table(table(inner.iter(), key)));
        } else if let Some(plain) = item.as_value() {
            kept.insert(key, Item::Value(value(plain)));
        }
    }
    kept
}

fn value(original: &Value) -> Value {
    let mut clean = match original {
        Value::String(text) => without_url_users(text.value()).into(),
        Value::Array(items) => items.iter().map(value).collect(),
        Value::InlineTable(inner) => table(toml_edit::TableLike::iter(inner), "").into_inline_table().into(),
        other => other.clone(),
    };
    clean.decor_mut().clear();
    clean
}
