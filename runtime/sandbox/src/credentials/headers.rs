//! Puts a secret in a request's authentication headers.

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use run_code_config::credentials::Secret;
use run_code_policy::credentials::is_authentication_header;

fn decode_basic(value: &str) -> Option<String> {
    let (_, encoded) = value.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))?;
    String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()
}

fn basic(login: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(login))
}

/// Gives the value with the secret in it, if it has the placeholder.
fn replaced(value: &HeaderValue, placeholder: &str, secret: &Secret) -> Option<HeaderValue> {
    let value = value.to_str().ok()?;
    let new = match (decode_basic(value).filter(|login| login.contains(placeholder)), &secret.basic) {
        (Some(_), Some(login)) => basic(login),
        (Some(login), None) => basic(&login.replace(placeholder, &secret.token)),
        (None, _) => value.contains(placeholder).then(|| value.replace(placeholder, &secret.token))?,
    };
    sensitive(&new)
}

fn sensitive(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_bytes(text.as_bytes()).ok()?;
    value.set_sensitive(true);
    Some(value)
}

/// Says whether an authentication header has the placeholder in it.
pub fn carries(headers: &HeaderMap, placeholder: &str) -> bool {
    let mut values = headers.iter().filter(|(name, _)| is_authentication_header(name.as_str()));
    values.any(|(_, value)| replaced(value, placeholder, &Secret::token("")).is_some())
}

/// Replaces the placeholder. It gives each new value with the one that the run sent.
pub fn put_secret(headers: &mut HeaderMap, placeholder: &str, secret: &Secret) -> Vec<(HeaderValue, HeaderValue)> {
    let values = headers.iter_mut().filter(|(name, _)| is_authentication_header(name.as_str()));
    let swap = |value: &mut HeaderValue| {
        replaced(value, placeholder, secret).map(|new| (new.clone(), std::mem::replace(value, new)))
    };
    values.map(|(_, value)| value).filter_map(swap).collect()
}

/// Sets the header as an installer would, had it been shown the login.
pub fn set_secret(headers: &mut HeaderMap, secret: &Secret) {
    let value = secret.basic.as_deref().map_or_else(|| format!("Bearer {}", secret.token), basic);
    headers.extend(sensitive(&value).map(|value| (AUTHORIZATION, value)));
}
