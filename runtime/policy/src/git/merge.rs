//! Carries a change of a redacted config over to the real file, so that its credentials stay.

use std::collections::{HashMap, HashSet};

use super::syntax::{self, Content, Entry, Malformed, Section, quoted};

fn line(entry: &Entry) -> String {
    entry.value.as_ref().map_or_else(|| entry.key.clone(), |value| format!("{} = {}", entry.key, quoted(value)))
}

fn by_key(entries: &[Entry]) -> HashMap<(&Section, &str), Vec<&Entry>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for entry in entries {
        groups.entry(entry.whole_key()).or_default().push(entry);
    }
    groups
}

/// Changes in `real` each key that differs between `old` and `new`, which are what the run saw and what it wrote.
pub fn merge(real: &str, old: &[Entry], new: &[Entry]) -> Result<String, Malformed> {
    let (items, seen, written) = (syntax::parse(real)?, by_key(old), by_key(new));
    let keys = seen.keys().chain(written.keys()).copied();
    let changed = keys.filter(|key| seen.get(key) != written.get(key)).collect::<HashSet<_>>();
    let (mut merged, mut from, mut replaced, mut section) = (String::new(), 0, HashSet::new(), None);
    for item in &items {
        match &item.content {
            Content::Heading(heading) => section = Some(heading),
            // A key that the run never saw is not the run's to replace.
            Content::Entry(entry) if changed.contains(&entry.whole_key()) && seen.contains_key(&entry.whole_key()) => {
                merged += &real[std::mem::replace(&mut from, item.span.end)..item.span.start];
                let is_first = replaced.insert(entry.whole_key());
                let values = written.get(&entry.whole_key()).filter(|_| is_first);
                let lines = Vec::from_iter(values.into_iter().flatten().copied().map(line));
                merged += &lines.join("\n\t");
                if lines.is_empty() && merged.ends_with("\n\t") && real[from..].starts_with('\n') {
                    merged.pop();
                    from += 1;
                }
            }
            _ => {}
        }
    }
    merged += &real[from..];
    for entry in
        new.iter().filter(|entry| changed.contains(&entry.whole_key()) && !replaced.contains(&entry.whole_key()))
    {
        // A backslash at the end of the file would make the next line a part of its value.
        while !merged.ends_with('\n') || merged.ends_with("\\\n") || merged.ends_with("\\\r\n") {
            merged.push('\n');
        }
        if section.replace(&entry.section) != Some(&entry.section) {
            merged += &format!("{}\n", entry.section);
        }
        merged += &format!("\t{}\n", line(entry));
    }
    without_emptied_sections(&merged, &replaced.into_iter().map(|(section, _)| section).collect())
}

/// Drops each heading that has lost all its entries.
fn without_emptied_sections(text: &str, changed: &HashSet<&Section>) -> Result<String, Malformed> {
    let (items, mut kept, mut from) = (syntax::parse(text)?, String::new(), 0);
    for (index, item) in items.iter().enumerate() {
        let next = items.get(index + 1);
        if matches!(&item.content, Content::Heading(section) if changed.contains(section))
            && next.is_none_or(|next| matches!(next.content, Content::Heading(_)))
        {
            kept += &text[from..item.span.start];
            from = next.map_or(text.len(), |next| next.span.start);
        }
    }
    Ok(kept + &text[from..])
}

#[cfg(test)]
mod tests {
    use super::super::entries;
    use super::*;

    fn with_key_of<'e>(entries: &'e [Entry], like: &Entry) -> Vec<&'e Entry> {
        entries.iter().filter(|entry| entry.key == like.key && entry.section == like.section).collect()
    }

    #[test]
    fn a_config_with_very_many_keys_is_merged_in_good_time() {
        let text = String::from_iter((0..50_000).map(|number| format!("[color \"{number}\"]\nui = true\n")));
        let (old, began) = (entries(&text).unwrap(), std::time::Instant::now());
        assert_eq!(merge(&text, &old, &[]).as_deref(), Ok(""));
        assert!(began.elapsed().as_secs() < 10);
    }

    #[test]
    fn a_merge_has_each_change_and_keeps_what_the_run_never_saw() {
        let mut random = fastrand::Rng::with_seed(1);
        let lines =
            ["[a]", "[b \"x\\\"y\"]", "one = 1", "one = \"2 #\"", "two", "two = a\\\nb", "# note", "three = \\\\"];
        for _ in 0..3000 {
            let mut text = || {
                format!(
                    "[a]\n{}",
                    Vec::from_iter((0..random.usize(..8)).map(|_| random.choice(lines).unwrap())).join("\n")
                )
            };
            let (seen, written) = (text(), text());
            let real = format!("[http]\n\textraheader = secret ; why\n{seen}");
            let (old, new) = (entries(&seen).unwrap(), entries(&written).unwrap());
            let merged = merge(&real, &old, &new).unwrap();
            assert!(merged.starts_with("[http]\n\textraheader = secret ; why\n"), "{merged}");
            let got = &entries(&merged).unwrap()[1..];
            assert!(
                got.iter().chain(&new).all(|entry| with_key_of(got, entry) == with_key_of(&new, entry)),
                "{merged}"
            );
        }
    }
}
