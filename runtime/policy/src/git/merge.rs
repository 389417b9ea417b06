//! Carries a change of a redacted config over to the real file, so that its credentials stay.

use super::syntax::{self, Content, Entry, Malformed, quoted};

fn line(entry: &Entry) -> String {
    entry.value.as_ref().map_or_else(|| entry.key.clone(), |value| format!("{} = {}", entry.key, quoted(value)))
}

fn with_key_of<'e>(entries: &'e [Entry], like: &Entry) -> Vec<&'e Entry> {
    entries.iter().filter(|entry| entry.key == like.key && entry.section == like.section).collect()
}

/// Changes in `real` each key that differs between `old` and `new`, which are what the run saw and what it wrote.
pub fn merge(real: &str, old: &[Entry], new: &[Entry]) -> Result<String, Malformed> {
    let has_changed = |entry: &Entry| with_key_of(old, entry) != with_key_of(new, entry);
    let (mut merged, mut from, mut replaced, mut section) = (String::new(), 0, Vec::new(), None);
    for item in syntax::parse(real)? {
        match item.content {
            Content::Heading(heading) => section = Some(heading),
            // A key that the run never saw is not the run's to replace.
            Content::Entry(entry) if has_changed(&entry) && !with_key_of(old, &entry).is_empty() => {
                merged += &real[std::mem::replace(&mut from, item.span.end)..item.span.start];
                let values = with_key_of(new, &entry).into_iter().filter(|_| with_key_of(&replaced, &entry).is_empty());
                let lines = Vec::from_iter(values.map(line));
                merged += &lines.join("\n\t");
                if lines.is_empty() && merged.ends_with("\n\t") && real[from..].starts_with('\n') {
                    merged.pop();
                    from += 1;
                }
                replaced.push(entry);
            }
            _ => {}
        }
    }
    merged += &real[from..];
    for entry in new.iter().filter(|entry| has_changed(entry) && with_key_of(&replaced, entry).is_empty()) {
        // A backslash at the end of the file would make the next line a part of its value.
        while !merged.ends_with('\n') || merged.ends_with("\\\n") || merged.ends_with("\\\r\n") {
            merged.push('\n');
        }
        if section.replace(entry.section.clone()).as_ref() != Some(&entry.section) {
            merged += &format!("{}\n", entry.section);
        }
        merged += &format!("\t{}\n", line(entry));
    }
    without_emptied_sections(&merged, &replaced)
}

/// Drops each heading that has lost all its entries.
fn without_emptied_sections(text: &str, changed: &[Entry]) -> Result<String, Malformed> {
    let (items, mut kept) = (syntax::parse(text)?, text.to_owned());
    for (index, item) in items.iter().enumerate().rev() {
        let next = items.get(index + 1);
        if matches!(&item.content, Content::Heading(section) if changed.iter().any(|entry| entry.section == *section))
            && next.is_none_or(|next| matches!(next.content, Content::Heading(_)))
        {
            kept.replace_range(item.span.start..next.map_or(text.len(), |next| next.span.start), "");
        }
    }
    Ok(kept)
}

#[cfg(test)]
mod tests {
    use super::super::entries;
    use super::*;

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
