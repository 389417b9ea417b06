//! Makes a text that a program takes for the secret, and that tells nothing of it but its issuer, length and alphabet.

use crate::variables::known_prefix;

/// Whoever guessed a shorter one could use the secret.
const MIN_RANDOM_CHARACTERS: usize = 16;
const ALPHABETS: [&str; 4] = [
    "0123456789",
    "0123456789abcdef",
    "0123456789ABCDEF",
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ",
];

/// `random` gives random bytes.
pub fn placeholder(secret: &str, mut random: impl FnMut() -> u8) -> String {
    let prefix = known_prefix(secret);
    let rest = &secret[prefix.len()..];
    let is_long = rest.len() >= 2 * MIN_RANDOM_CHARACTERS;
    // Programs split a JWT at its dots, a UUID at its hyphens, and `id:secret` at its colon.
    let has_groups = rest.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    let stays = |byte: &u8| is_long && (b".:".contains(byte) || (has_groups && *byte == b'-'));
    let fits = |alphabet: &&str| rest.bytes().all(|byte| stays(&byte) || alphabet.as_bytes().contains(&byte));
    let alphabet = ALPHABETS.into_iter().find(fits).unwrap_or(ALPHABETS[3]).as_bytes();
    let mut pick = || alphabet[usize::from(random()) % alphabet.len()];
    let mut made = Vec::from_iter(rest.bytes().map(|byte| if stays(&byte) { byte } else { pick() }));
    let missing = MIN_RANDOM_CHARACTERS.saturating_sub(rest.bytes().filter(|byte| !stays(byte)).count());
    made.extend((0..missing).map(|_| pick()));
    prefix.chars().chain(made.into_iter().map(char::from)).collect()
}

#[cfg(test)]
mod tests {
    use super::placeholder;

    fn of(secret: &str) -> String {
        let mut random = fastrand::Rng::with_seed(3);
        placeholder(secret, || random.u8(..))
    }

    #[test]
    fn keeps_the_issuer_the_length_and_the_alphabet() {
        let token = of(&format!("ghp_{}", "aZ9".repeat(12)));
        assert!(token.starts_with("ghp_") && token.len() == 40, "{token}");
        assert!(of(&format!("sk-proj-{}", "aZ9".repeat(12))).starts_with("sk-proj-"));
        let uuid = of("123e4567-e89b-12d3-a456-426614174000");
        assert_eq!(Vec::from_iter(uuid.split('-').map(str::len)), [8, 4, 4, 4, 12]);
        assert!(uuid.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit()));
        assert_eq!(of("pin").len(), 16);
    }

    #[test]
    fn two_secrets_of_one_shape_get_the_same_placeholder() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let length = random.usize(..60);
            let mut secret = || {
                String::from_iter(
                    "x".chars().chain((0..length).map(|_| char::from(*random.choice(b"aQ7-_/+ ").unwrap()))),
                )
            };
            let (one, other) = (secret(), secret());
            assert_eq!(of(&one), of(&other), "{one:?} {other:?}");
        }
    }
}
