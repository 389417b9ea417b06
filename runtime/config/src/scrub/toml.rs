//! TOML, as cargo, mise, uv and Bun have it.

use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, TableLike, Value};

use super::judge::Judge;

/// The keys of these tables are names that the user chose, and not settings.
const TABLES_OF_NAMES: [&str; 10] =
    ["registries", "source", "alias", "target", "patch", "profile", "tools", "plugins", "tasks", "scopes"];

pub fn toml(text: &str) -> String {
    let mut scrubber = Scrubber { judge: Judge::default(), is_cargo: false };
    scrubber.judge.hash_comments(text);
    scrubber.document(text)
}

/// Comments always go, and so do credential providers, which could only fail in a run.
pub fn cargo(text: &str) -> String {
    Scrubber { judge: Judge { has_found: text.contains('#') }, is_cargo: true }.document(text)
}

struct Scrubber {
    judge: Judge,
    is_cargo: bool,
}

impl Scrubber {
    fn document(mut self, text: &str) -> String {
        let Ok(document) = text.parse::<DocumentMut>() else { return String::new() };
        let kept = self.table(document.as_table(), "");
        self.judge.choose(text, DocumentMut::from(kept).to_string())
    }

    /// Builds the table anew, which leaves its comments behind.
    fn table(&mut self, table: &dyn TableLike, name: &str) -> Table {
        let mut kept = Table::new();
        kept.set_implicit(!table.is_empty());
        for (key, item) in table.iter() {
            if self.is_cargo && key.contains("credential") {
                self.judge.has_found = true;
                continue;
            }
            let meaning = if TABLES_OF_NAMES.contains(&name) { "" } else { key };
            if let Some((key, item)) = self.judge.label(key).zip(self.item(item, meaning)) {
                kept.insert(&key, item);
            }
        }
        kept
    }

    fn item(&mut self, item: &Item, name: &str) -> Option<Item> {
        match item {
            Item::Value(value) => self.value(value, name).map(Item::Value),
            _ if self.judge.drops_group(name) => None,
            Item::Table(table) => Some(Item::Table(self.table(table, name))),
            Item::ArrayOfTables(tables) => {
                Some(Item::ArrayOfTables(ArrayOfTables::from_iter(tables.iter().map(|table| self.table(table, "")))))
            }
            Item::None => None,
        }
    }

    fn value(&mut self, value: &Value, name: &str) -> Option<Value> {
        match value {
            Value::String(text) => self.judge.value(name, text.value()).map(Value::from),
            Value::Array(_) | Value::InlineTable(_) if self.judge.drops_group(name) => None,
            Value::InlineTable(table) => Some(self.table(table, name).into_inline_table().into()),
            Value::Array(items) => {
                let kept = Array::from_iter(items.iter().filter_map(|item| self.value(item, name)));
                // A list may be a command line, in which one item says that the next is a secret.
                self.judge.label(&Vec::from_iter(kept.iter().filter_map(Value::as_str)).join(" "))?;
                Some(kept.into())
            }
            other => {
                let bare = other.clone().decorated("", "");
                self.judge.value(name, &bare.to_string())?;
                let mut kept = bare;
                kept.decor_mut().clear();
                Some(kept)
            }
        }
    }
}
