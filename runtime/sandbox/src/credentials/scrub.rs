//! Takes secrets out of a reply, as they are and in Base64. What replaces one is as long, so lengths stay true.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use hyper::header::HeaderValue;
use memchr::memmem::Finder;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use run_code_config::credentials::Secret;

const IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// A shorter text would be found by chance, and replacing it would damage a download.
const MIN_BYTES: usize = 8;

#[derive(Default)]
pub struct Scrubber {
    /// Each text to find, with what replaces it.
    pairs: Vec<(Finder<'static>, Vec<u8>)>,
    /// The end of the last chunk, if a secret could start so.
    held: Vec<u8>,
}

/// Gives the characters of Base64 that `text` alone decides, when `offset` bytes of its group come before it.
fn base64_within(text: &[u8], offset: usize) -> String {
    let encoded = BASE64_STANDARD_NO_PAD.encode([&[0; 2][..offset], text].concat());
    encoded.get((offset * 8).div_ceil(6)..(offset + text.len()) * 8 / 6).unwrap_or_default().to_owned()
}

fn fit(text: &[u8], length: usize) -> Vec<u8> {
    text.iter().chain(b"x").copied().cycle().take(length).collect()
}

impl Scrubber {
    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    fn add(&mut self, secret: &[u8], shown: &[u8]) {
        if secret.len() >= MIN_BYTES && self.pairs.iter().all(|(known, _)| known.needle() != secret) {
            self.pairs.push((Finder::new(secret).into_owned(), fit(shown, secret.len())));
            // A whole header goes before its parts, so that an echo is what the run sent.
            self.pairs.sort_by_key(|(known, _)| std::cmp::Reverse(known.needle().len()));
        }
    }

    pub fn add_header(&mut self, sent: &HeaderValue, written: &HeaderValue) {
        let last_word =
            |value: &HeaderValue| value.as_bytes().rsplit(|&byte| byte == b' ').next().unwrap_or_default().to_vec();
        self.add(&last_word(sent), &last_word(written));
    }

    pub fn add_secret(&mut self, secret: &Secret, placeholder: &str) {
        let text = match &secret.basic {
            _ if secret.is_distinctive() => &secret.token,
            Some(login) => login,
            None => return,
        };
        let shown = fit(placeholder.as_bytes(), text.len());
        let in_json = text.replace('\\', "\\\\").replace('"', "\\\"");
        for spelling in [text, &utf8_percent_encode(text, IN_URL).to_string(), &in_json, &in_json.replace('/', "\\/")] {
            self.add(spelling.as_bytes(), &shown);
        }
        for offset in 0..3 {
            let [secret, shown] = [text.as_bytes(), &shown].map(|text| base64_within(text, offset));
            let for_urls = |text: &str| text.replace('+', "-").replace('/', "_");
            self.add(secret.as_bytes(), shown.as_bytes());
            self.add(for_urls(&secret).as_bytes(), for_urls(&shown).as_bytes());
        }
    }

    /// Scrubs a text that is whole.
    pub fn scrub(&self, bytes: &mut [u8]) {
        for (finder, shown) in &self.pairs {
            let mut from = 0;
            while let Some(at) = finder.find(&bytes[from..]) {
                bytes[from + at..][..shown.len()].copy_from_slice(shown);
                from += at + shown.len();
            }
        }
    }

    /// Takes the next chunk of a stream, and gives what is safe to pass on.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut bytes = [&self.held, chunk].concat();
        self.scrub(&mut bytes);
        let longest = self.pairs.first().map_or(0, |(_, shown)| shown.len());
        let could_go_on =
            |start: &usize| self.pairs.iter().any(|(finder, _)| finder.needle().starts_with(&bytes[*start..]));
        let start = (bytes.len().saturating_sub(longest)..bytes.len()).find(could_go_on).unwrap_or(bytes.len());
        self.held = bytes.split_off(start);
        bytes
    }

    /// Gives the rest, once the stream has ended.
    pub fn finish(self) -> Vec<u8> {
        self.held
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};

    use super::*;

    fn through(secret: &str, reply: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
        let (mut scrubber, mut passed, mut rest) = (Scrubber::default(), Vec::new(), reply);
        scrubber.add_secret(&Secret::token(secret), &"P".repeat(secret.len()));
        while !rest.is_empty() {
            let chunk = rest.split_off(..random.usize(1..=rest.len().min(20))).unwrap();
            passed.extend(scrubber.push(chunk));
        }
        [passed, scrubber.finish()].concat()
    }

    #[test]
    fn no_split_and_no_alignment_lets_a_secret_through() {
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..3000 {
            let mut word = |lengths, letters: &str| {
                String::from_iter(
                    (0..random.usize(lengths)).map(|_| random.choice(letters.chars().collect::<Vec<_>>()).unwrap()),
                )
            };
            let (secret, before, after) = (word(12..50, "abcXYZ019?>~"), word(0..9, ": {"), word(0..9, "} \n"));
            let reply = format!("{before}{secret}{after}");
            let expected = format!("{before}{}{after}", "P".repeat(secret.len()));
            assert_eq!(through(&secret, reply.as_bytes(), &mut random), expected.as_bytes());
            for engine in [BASE64_STANDARD, BASE64_URL_SAFE] {
                let decoded = engine.decode(through(&secret, engine.encode(&reply).as_bytes(), &mut random)).unwrap();
                // The first and the last byte share their characters with their neighbours.
                let inner = before.len() + 1..before.len() + secret.len() - 1;
                assert_eq!((decoded.len(), &decoded[inner.clone()]), (reply.len(), &expected.as_bytes()[inner]));
            }
        }
    }

    #[test]
    fn what_has_no_secret_passes_whole_and_a_finished_line_passes_at_once() {
        let mut random = fastrand::Rng::with_seed(12);
        let reply = Vec::from_iter((0..20_000).map(|_| random.choice(*b"secret-0\xff").unwrap()));
        assert_eq!(through("secret-0123456789", &reply, &mut random), reply);
        let mut scrubber = Scrubber::default();
        scrubber.add_secret(&Secret::token("secret-0123456789"), "P");
        assert_eq!(scrubber.push(b"data: secret\n\n"), b"data: secret\n\n");
    }
}
