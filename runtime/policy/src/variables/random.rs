//! Tells generated strings from words. This finds the tokens of issuers that no list knows.

const SHORTEST_RANDOM: usize = 20;
const SHORTEST_CODE: usize = 12;
const COMMIT_HASH: usize = 40;

/// Base64 can start with a slash too.
pub fn is_path(text: &str) -> bool {
    let is_base64 = || {
        let is_of_alphabet = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
        is_of_alphabet && text.get(1..).and_then(|rest| rest.split('/').next()).is_some_and(|first| first.len() > 12)
    };
    ["/", "~/", "./", "../"].iter().any(|start| text.starts_with(start)) && !text.starts_with("//") && !is_base64()
}

/// Says whether a text holds a long generated string that is no commit hash, digest, public key, host or part of a path.
pub fn holds_random_word(text: &str) -> bool {
    let is_random = |word: &str| {
        let is_random_run = |run: &str| match run.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            true => run.len() >= 32 && (run.len() != COMMIT_HASH || !is_of_one_case(run)) && is_mixed(run),
            false => run.len() >= SHORTEST_RANDOM && (mean_piece(run) < 3.4 || is_jumble_of_one_case(run)),
        };
        // The signs of base64 cut a token into short runs, so it is also judged whole.
        let capitals = word.bytes().filter(u8::is_ascii_uppercase).count();
        let has_both_cases = capitals * 5 >= word.len() && word.bytes().any(|byte| byte.is_ascii_lowercase());
        runs(word).any(is_random_run) || (word.len() >= SHORTEST_RANDOM && has_both_cases && mean_piece(word) < 2.6)
    };
    any_word(text, is_random)
}

/// Says whether a text holds anything like a code, which may be short, a hash or a UUID.
pub fn holds_code(text: &str) -> bool {
    any_word(text, |word| {
        let is_grouped = || runs(word).filter(|run| run.len() >= 4 && is_mixed(run)).count() >= 2;
        runs(word).any(|run| run.len() >= SHORTEST_CODE && is_mixed(run)) || (!word.contains('/') && is_grouped())
    })
}

/// Many services hand out UUIDs as tokens.
pub fn starts_with_uuid(text: &str) -> bool {
    let fits = |(index, byte): (usize, u8)| {
        if [8, 13, 18, 23].contains(&index) { byte == b'-' } else { byte.is_ascii_hexdigit() }
    };
    text.get(..36).is_some_and(|start| start.bytes().enumerate().all(fits))
}

/// Tries each stretch of base64's characters, but for those that are random for a harmless reason.
fn any_word(text: &str, is_match: impl Fn(&str) -> bool) -> bool {
    let (mut previous, mut is_in_public_block) = ("", false);
    let parts = text.split(|character: char| character.is_whitespace() || "\"'`,;:=()[]{}<>|@".contains(character));
    parts.filter(|part| !part.is_empty()).any(|part| {
        let before = std::mem::replace(&mut previous, part);
        if before.ends_with("-----BEGIN") {
            is_in_public_block = ["CERTIFICATE", "PUBLIC", "PGP"].iter().any(|kind| part.starts_with(kind));
        }
        is_in_public_block &= !before.ends_with("-----END");
        let is_public_key = part.starts_with("AAAA") && (before.contains("ssh") || before.starts_with("ecdsa-"));
        let is_digest = ["sha256", "sha384", "sha512", "guid"].iter().any(|kind| {
            before.eq_ignore_ascii_case(kind) || part.strip_prefix(kind).is_some_and(|rest| rest.starts_with('-'))
        });
        // Clouds generate the names of hosts.
        let host = part.strip_prefix("//").and_then(|rest| rest.split('/').next()).filter(|host| host.contains('.'));
        // Compilers take a path right after a flag, as in `-I/usr/include`.
        let path = if part.starts_with('-') { part.get(2..).unwrap_or(part) } else { part };
        let rest = host.map_or(part, |host| &part["//".len() + host.len()..]);
        let mut words = rest.split(|character: char| !character.is_ascii_alphanumeric() && !"+/_-".contains(character));
        !(is_in_public_block || is_public_key || is_digest || is_path(path)) && words.any(&is_match)
    })
}

fn runs(word: &str) -> impl Iterator<Item = &str> {
    word.split(|character: char| !character.is_ascii_alphanumeric())
}

/// In one case there are no words to count, so this looks for scattered digits or a lack of vowels.
fn is_jumble_of_one_case(run: &str) -> bool {
    let count = |is_counted: fn(&u8) -> bool| run.bytes().filter(is_counted).count();
    let numbers = run.split(|character: char| !character.is_ascii_digit()).filter(|number| !number.is_empty()).count();
    let vowels = count(|byte| b"aeiouy".contains(&byte.to_ascii_lowercase()));
    is_of_one_case(run) && (numbers >= 3 || vowels * 10 < count(u8::is_ascii_alphabetic) * 3)
}

fn is_of_one_case(run: &str) -> bool {
    !run.bytes().any(|byte| byte.is_ascii_lowercase()) || !run.bytes().any(|byte| byte.is_ascii_uppercase())
}

fn is_mixed(run: &str) -> bool {
    run.bytes().any(|byte| byte.is_ascii_digit()) && run.bytes().any(|byte| byte.is_ascii_alphabetic())
}

/// Gives the mean length of the numbers and camel-case words in a text. It is about 2 for a random one, and 5 for names.
fn mean_piece(word: &str) -> f32 {
    let continues = |left: &u8, right: &u8| {
        left.is_ascii_digit() == right.is_ascii_digit() && !(left.is_ascii_lowercase() && right.is_ascii_uppercase())
    };
    let lengths = runs(word).flat_map(|run| run.as_bytes().chunk_by(continues)).flat_map(|piece| {
        // In `ABCdef`, the last capital starts a word.
        let capitals = piece.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
        let cut = if capitals < piece.len() { capitals.saturating_sub(1) } else { 0 };
        [cut, piece.len() - cut]
    });
    let (count, sum) = lengths.filter(|&length| length > 0).fold((0, 0), |(count, sum), each| (count + 1, sum + each));
    sum as f32 / count.max(1) as f32
}
