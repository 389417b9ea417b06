//! Both kinds of error in telling secrets from other variables. Run with `--nocapture` to see the figures.

use fastrand::Rng;
use run_code_policy::Profile;
use run_code_policy::variables::{VariablePolicy, is_secret, without_url_users};

const BASE62: &str = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

fn generate(random: &mut Rng, kind: &str, length: usize) -> Option<String> {
    let alphabet = match kind {
        "digits" => BASE62[..10].to_owned(),
        "hex" => BASE62[..16].to_owned(),
        "b32" => format!("{}234567", &BASE62[36..]),
        "b36" => BASE62[..36].to_owned(),
        "b62" => BASE62.to_owned(),
        "b64" => format!("{BASE62}+/"),
        "url64" => format!("{BASE62}-_"),
        _ => return None,
    };
    (0..length).map(|_| random.choice(alphabet.as_bytes()).copied().map(char::from)).collect()
}

/// Fills in the placeholders that the top of the first table describes.
fn expand(random: &mut Rng, value: &str) -> String {
    let value = value.replace("<uuid>", "<hex:8>-<hex:4>-<hex:4>-<hex:4>-<hex:12>").replace("<>", "");
    let value = value.replace("\\n", "\n");
    let mut pieces = value.split('<');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |done, piece| {
        let filled = piece.split_once('>').and_then(|(placeholder, rest)| {
            let (kind, length) = placeholder.split_once(':')?;
            Some(generate(random, kind, length.parse().ok()?)? + rest)
        });
        done + &filled.unwrap_or_else(|| format!("<{piece}"))
    })
}

/// A row that starts with `!` is known to be judged wrongly.
fn assert_judged_as_labelled(title: &str, table: &str) {
    let (mut random, mut label, mut surprises) = (Rng::with_seed(17), "", Vec::new());
    let mut counts = std::collections::BTreeMap::<_, (u32, u32)>::new();
    for row in table.lines().filter(|row| !row.is_empty() && !row.starts_with('#')) {
        let Some((name, value)) = row.trim_start_matches('!').split_once('=') else {
            label = row;
            continue;
        };
        let host = [(name.to_owned(), expand(&mut random, value))];
        let is_withheld = !VariablePolicy::default().filter(Profile::Workspace, &host).1.is_empty();
        let is_wrong = is_withheld != (label == "[secret]");
        let (wrong, all) = counts.entry(label).or_default();
        (*wrong, *all) = (*wrong + u32::from(is_wrong), *all + 1);
        surprises.extend((is_wrong != row.starts_with('!')).then(|| format!("{label} {row}")));
    }
    println!("{title}, wrong and all: {counts:?}");
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}

#[test]
fn each_table_is_judged_as_labelled() {
    assert_judged_as_labelled("first", include_str!("first.txt"));
    assert_judged_as_labelled("second", include_str!("second.txt"));
    assert_judged_as_labelled("third", include_str!("third.txt"));
}

#[test]
fn most_random_tokens_are_found_under_any_name() {
    let mut random = Rng::with_seed(17);
    for kind in ["hex", "b32", "b36", "b62", "b64", "url64"] {
        let found = [24, 32, 48].map(|length| {
            (0..1000).filter(|_| is_secret("THING", &generate(&mut random, kind, length).unwrap())).count()
        });
        println!("{kind}, found of 1,000 at 24, 32 and 48 characters: {found:?}");
        assert!(found[1] > 950, "{kind}: {found:?}");
    }
}

#[test]
fn no_text_causes_a_panic() {
    #[rustfmt::skip]
    let pieces = [
        "a", "token", "=", ":", " ", "\n", "\"", "\\", "https://", "://", "ssh://", "@", "/", "?", "é", "\u{a0}", "-", "$",
        "Bearer", "-u", "a.b", "80", "[",
    ];
    let mut random = Rng::with_seed(17);
    for _ in 0..20_000 {
        let text = String::from_iter((0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]));
        let is_withheld = is_secret(&text, &text);
        assert!(is_withheld || without_url_users(&text) == text, "{text:?}");
    }
}
