//! The kinds of setting. Each says how layers add up, and what an untrusted one may not do.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use run_code_policy::{Entry, Pattern, Profile};

use super::{Change, Origin, Setting};

/// A key that says something about the file, and sets nothing.
#[derive(Clone, Debug)]
pub struct Ignored;

impl Setting for Ignored {
    type Written = serde::de::IgnoredAny;

    fn apply(&mut self, _: &Self::Written, _: Origin<'_>) {}

    fn restrict(&mut self, _: &Self::Written, _: Origin<'_>) {}

    fn loosened_by(&self, _: &str, _: &Self::Written) -> Vec<Change> {
        Vec::new()
    }
}

impl Setting for Profile {
    type Written = Self;

    fn apply(&mut self, asked: &Self, _: Origin<'_>) {
        *self = *asked;
    }

    fn restrict(&mut self, asked: &Self, _: Origin<'_>) {
        *self = *asked.min(self);
    }

    fn loosened_by(&self, _: &str, asked: &Self) -> Vec<Change> {
        Vec::from_iter((asked > self).then_some(Change::Profile { from: *self, to: *asked }))
    }
}

/// An entry of a list, which has passed the check of its shape.
pub trait Item: Sized {
    fn read(text: &str, origin: Origin<'_>) -> Option<Self>;
}

impl Item for String {
    fn read(text: &str, _: Origin<'_>) -> Option<Self> {
        Some(text.to_owned())
    }
}

impl Item for Entry {
    fn read(text: &str, origin: Origin<'_>) -> Option<Self> {
        Some(origin.entry(text))
    }
}

impl Item for (Pattern, Entry) {
    fn read(text: &str, origin: Origin<'_>) -> Option<Self> {
        Some((Pattern::parse(text).ok()?, origin.entry(text)))
    }
}

/// A path in a list: absolute, but not yet resolved.
#[derive(Clone, Debug)]
pub struct Listed {
    pub path: PathBuf,
    pub entry: Entry,
}

impl Item for Listed {
    fn read(text: &str, origin: Origin<'_>) -> Option<Self> {
        Some(Self { path: origin.path(text), entry: origin.entry(text) })
    }
}

/// A list in `allow`. Every entry needs trust.
#[derive(Clone, Debug)]
pub struct Grants<T> {
    pub entries: Vec<T>,
    words: &'static str,
}

impl<T> Grants<T> {
    /// `words` stand before an entry in the trust prompt.
    pub fn new(words: &'static str) -> Self {
        Self { entries: Vec::new(), words }
    }
}

impl<T: Item> Setting for Grants<T> {
    type Written = Vec<String>;

    fn apply(&mut self, written: &Vec<String>, origin: Origin<'_>) {
        self.entries.extend(written.iter().filter_map(|text| T::read(text, origin)));
    }

    fn restrict(&mut self, _: &Vec<String>, _: Origin<'_>) {}

    fn loosened_by(&self, _: &str, written: &Vec<String>) -> Vec<Change> {
        written.iter().map(|entry| Change::Entry { words: self.words, entry: entry.clone() }).collect()
    }
}

/// A list in `deny`. No entry needs trust.
#[derive(Clone, Debug)]
pub struct Denies<T> {
    pub entries: Vec<T>,
}

impl<T> Denies<T> {
    pub const NONE: Self = Self { entries: Vec::new() };
}

impl<T: Item> Setting for Denies<T> {
    type Written = Vec<String>;

    fn apply(&mut self, written: &Vec<String>, origin: Origin<'_>) {
        self.entries.extend(written.iter().filter_map(|text| T::read(text, origin)));
    }

    fn restrict(&mut self, written: &Vec<String>, origin: Origin<'_>) {
        self.apply(written, origin);
    }

    fn loosened_by(&self, _: &str, _: &Vec<String>) -> Vec<Change> {
        Vec::new()
    }
}

/// `allow.net`, which restricts a network that is open and widens one that is not.
#[derive(Clone, Debug, Default)]
pub struct Hosts {
    pub entries: Vec<Pattern>,
    /// The first untrusted list. It counts only if the network would otherwise be open.
    pub narrowing: Option<Vec<Pattern>>,
}

fn patterns(entries: &[String]) -> impl Iterator<Item = Pattern> {
    entries.iter().filter_map(|text| Pattern::parse(text).ok())
}

impl Setting for Hosts {
    type Written = Vec<String>;

    fn apply(&mut self, written: &Vec<String>, _: Origin<'_>) {
        self.entries.extend(patterns(written));
    }

    fn restrict(&mut self, written: &Vec<String>, _: Origin<'_>) {
        if !written.is_empty() {
            self.narrowing.get_or_insert_with(|| patterns(written).collect());
        }
    }

    fn loosened_by(&self, _: &str, written: &Vec<String>) -> Vec<Change> {
        written.iter().filter_map(|text| Some(Change::Host(Pattern::parse(text).ok()?, text.clone()))).collect()
    }
}

/// `allow.shell`.
#[derive(Clone, Debug, Default)]
pub struct Shell {
    pub is_allowed: bool,
    /// The file that set it to false, if no later layer set it to true.
    pub refused_in: Option<PathBuf>,
}

impl Setting for Shell {
    type Written = bool;

    fn apply(&mut self, &is_allowed: &bool, origin: Origin<'_>) {
        *self = Self { is_allowed, refused_in: origin.file.filter(|_| !is_allowed).map(Path::to_owned) };
    }

    fn restrict(&mut self, is_allowed: &bool, origin: Origin<'_>) {
        if !is_allowed {
            self.apply(is_allowed, origin);
        }
    }

    fn loosened_by(&self, _: &str, &is_allowed: &bool) -> Vec<Change> {
        Vec::from_iter((is_allowed && !self.is_allowed).then_some(Change::Commands))
    }
}

/// `requireJail`.
#[derive(Clone, Debug)]
pub struct RequireJail(pub bool);

impl Setting for RequireJail {
    type Written = bool;

    fn apply(&mut self, &is_required: &bool, _: Origin<'_>) {
        self.0 = is_required;
    }

    fn restrict(&mut self, &is_required: &bool, _: Origin<'_>) {
        self.0 |= is_required;
    }

    fn loosened_by(&self, _: &str, &is_required: &bool) -> Vec<Change> {
        Vec::from_iter((self.0 && !is_required).then_some(Change::WeakJail))
    }
}

/// `confineTools`. Where no layer says, the user may have switched it on in Pi, so a `false` always needs trust.
#[derive(Clone, Debug)]
pub struct ConfineTools(pub Option<bool>);

impl Setting for ConfineTools {
    type Written = bool;

    fn apply(&mut self, &is_on: &bool, _: Origin<'_>) {
        self.0 = Some(is_on);
    }

    fn restrict(&mut self, is_on: &bool, origin: Origin<'_>) {
        if *is_on {
            self.apply(is_on, origin);
        }
    }

    fn loosened_by(&self, _: &str, &is_on: &bool) -> Vec<Change> {
        Vec::from_iter((!is_on && self.0 != Some(false)).then_some(Change::FreeTools))
    }
}

/// A number that any layer may lower, and only a trusted one may raise.
#[derive(Clone, Debug)]
pub struct Bound<T> {
    pub value: T,
    /// Whether a layer has given it, so that it is no default.
    pub is_set: bool,
}

impl<T: Copy> Bound<T> {
    pub const fn by_default(value: T) -> Self {
        Self { value, is_set: false }
    }

    pub fn if_set(&self) -> Option<T> {
        self.is_set.then_some(self.value)
    }
}

impl<T: Copy + Ord + Into<u64>> Setting for Bound<T> {
    type Written = T;

    fn apply(&mut self, &value: &T, _: Origin<'_>) {
        *self = Self { value, is_set: true };
    }

    fn restrict(&mut self, asked: &T, origin: Origin<'_>) {
        if *asked <= self.value {
            self.apply(asked, origin);
        }
    }

    fn loosened_by(&self, key: &str, &asked: &T) -> Vec<Change> {
        let raise = || Change::Raise { key: key.to_owned(), from: self.value.into(), to: asked.into() };
        Vec::from_iter((asked > self.value).then(raise))
    }
}

/// A number or a switch for which no direction is safe, so that setting it needs trust.
#[derive(Clone, Debug)]
pub struct Choice<T>(pub T);

impl<T: Clone + Display> Setting for Choice<T> {
    type Written = T;

    fn apply(&mut self, asked: &T, _: Origin<'_>) {
        self.0 = asked.clone();
    }

    fn restrict(&mut self, _: &T, _: Origin<'_>) {}

    fn loosened_by(&self, key: &str, asked: &T) -> Vec<Change> {
        vec![Change::Set { key: key.to_owned(), value: asked.to_string() }]
    }
}

/// A name or a path that is unset at first. Setting it needs trust.
#[derive(Clone, Debug)]
pub struct Named<T> {
    pub value: Option<T>,
    words: &'static str,
}

impl<T> Named<T> {
    /// `words` stand before the value in the trust prompt.
    pub fn new(words: &'static str) -> Self {
        Self { value: None, words }
    }
}

impl<T: Item> Setting for Named<T> {
    type Written = String;

    fn apply(&mut self, written: &String, origin: Origin<'_>) {
        self.value = T::read(written, origin);
    }

    fn restrict(&mut self, _: &String, _: Origin<'_>) {}

    fn loosened_by(&self, _: &str, written: &String) -> Vec<Change> {
        vec![Change::Entry { words: self.words, entry: written.clone() }]
    }
}
