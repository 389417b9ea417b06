//! Formats that have one setting to a line, or to a line and its continuations.

use super::judge::Judge;

/// For `pip.conf`, `.pypirc` and whatever else Python's `configparser` reads.
pub fn ini(text: &str) -> String {
    scrub(text, Format::Ini)
}

/// For `NAME=VALUE` files, Java's properties, apt's sources and `.yarnrc`.
pub fn lines(text: &str) -> String {
    scrub(text, Format::Lines)
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Ini,
    Lines,
}

/// The latest setting, to which lines that are indented further belong.
struct Parent<'t> {
    indent: usize,
    name: &'t str,
    is_dropped: bool,
}

fn scrub(text: &str, format: Format) -> String {
    let mut judge = Judge::default();
    let mut rest = text.trim_start_matches('\u{feff}');
    let mut kept = text[..text.len() - rest.len()].to_owned();
    let mut parent = None::<Parent>;
    while !rest.is_empty() {
        let line;
        (line, rest) = rest.split_at(entry_length(rest, format));
        let content = line.trim();
        let indent = line.len() - line.trim_start().len();
        if content.is_empty() {
            kept.push_str(line);
            continue;
        } else if is_comment(content) {
            judge.comment(content);
            continue;
        }
        let clean = match parent.as_ref().filter(|parent| indent > parent.indent) {
            Some(Parent { is_dropped: true, .. }) => None,
            Some(parent) => judge.value(parent.name, content).and_then(|content| setting(&mut judge, &content)),
            None => {
                let name = split(content).0;
                // The value may start on the next line.
                let is_open = format == Format::Ini && content.ends_with(['=', ':']) && rest.starts_with([' ', '\t']);
                let clean = setting(&mut judge, content).filter(|_| !(is_open && judge.drops_group(name)));
                if format == Format::Ini && content.starts_with('[') {
                    // Without its heading, a section's settings would fall to the one before.
                    kept.push_str(&line.replacen(content, clean.as_deref().unwrap_or("[withheld]"), 1));
                    parent = None;
                    continue;
                }
                parent = Some(Parent { indent, name, is_dropped: clean.is_none() });
                clean
            }
        };
        kept.extend(clean.map(|clean| line.replacen(content, &clean, 1)));
    }
    judge.choose(text, kept)
}

fn is_comment(content: &str) -> bool {
    content.starts_with(['#', ';', '!']) || content.starts_with("// ")
}

/// Measures the first line, with those that a backslash, an open quote or a PEM block joins to it.
fn entry_length(text: &str, format: Format) -> usize {
    let line_end = |from: usize| match text[from..].find(['\r', '\n']).map(|index| from + index) {
        Some(index) => index + if text[index..].starts_with("\r\n") { 2 } else { 1 },
        None => text.len(),
    };
    let mut end = line_end(0);
    let first = &text[..end];
    if is_comment(first.trim_start()) {
        return end;
    }
    let value = split(first.trim()).1;
    let quote = ["\"", "'"].into_iter().find(|quote| value.starts_with(quote) && value.matches(quote).count() == 1);
    let closer = quote.filter(|_| format == Format::Lines);
    if let Some(closer) = closer.or((first.contains("-----BEGIN") && !first.contains("-----END")).then_some("-----END"))
    {
        end = text[end..].find(closer).map_or(text.len(), |index| line_end(end + index));
    }
    while format == Format::Lines && end < text.len() && ends_in_backslash(&text[..end]) {
        end = line_end(end);
    }
    end
}

fn ends_in_backslash(lines: &str) -> bool {
    let lines = lines.strip_suffix('\n').unwrap_or(lines);
    lines.strip_suffix('\r').unwrap_or(lines).bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1
}

/// Divides a setting into its name and its value. A URL or a PEM block by itself has no name.
fn split(content: &str) -> (&str, &str) {
    let content = content.strip_prefix("export ").map_or(content, str::trim_start);
    let quoted = content.strip_prefix('"').and_then(|rest| rest.split_once('"'));
    let plain = || content.split_at(content.find(['=', ':', ' ', '\t']).unwrap_or(content.len()));
    let (name, rest) = quoted.unwrap_or_else(plain);
    if rest.starts_with("://") || name == "-----BEGIN" {
        return ("", content);
    }
    let rest = rest.trim_start();
    (name, rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start())
}

fn setting(judge: &mut Judge, content: &str) -> Option<String> {
    // Java's properties escape the colons of a URL.
    let unescaped = content.replace("\\:", ":");
    let content = if Judge::default().label(&unescaped).as_ref() == Some(&unescaped) { content } else { &unescaped };
    let (name, written) = split(content);
    let key = judge.label(&content[..content.len() - written.len()])?;
    let (written, comment) = written.split_once(" #").unwrap_or((written, ""));
    let value = written.trim_end().trim_matches(['"', '\'']);
    // What precedes a colon is a registry or a scope.
    let clean = judge.value(name.rsplit(':').next()?, value)?;
    // Not every format has comments at the end of a line, so a harmless one stays.
    let mut of_comment = Judge::default();
    of_comment.comment(comment);
    judge.has_found |= of_comment.has_found;
    let (written, ending) = (written.replacen(value, &clean, 1), content.len() - comment.len());
    Some(match (comment.is_empty(), of_comment.has_found) {
        (false, false) => format!("{key}{written}{}", &content[ending - " #".len()..]),
        (false, true) if written.matches('"').count() % 2 == 1 || written.matches('\'').count() % 2 == 1 => {
            return None;
        }
        _ => key + &written,
    })
}
