//! Turns what a worker asks for into a request. None of it is believed.

use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Request, Url};
use run_code_protocol::fetch::{FetchFailure, FetchRequest};

use super::failure::{Peer, coded};

/// Far below the size at which a `HeaderMap` panics.
pub const MAX_HEADERS: usize = 1000;

/// Ports of other protocols, which the Fetch standard keeps requests away from.
const BAD_PORTS: [u16; 82] = [
    1, 7, 9, 11, 13, 15, 17, 19, 20, 21, 22, 23, 25, 37, 42, 43, 53, 69, 77, 79, 87, 95, 101, 102, 103, 104, 109, 110,
    111, 113, 115, 117, 119, 123, 135, 137, 139, 143, 161, 179, 389, 427, 465, 512, 513, 514, 515, 526, 530, 531, 532,
    540, 548, 554, 556, 563, 587, 601, 636, 989, 990, 993, 995, 1719, 1720, 1723, 2049, 3659, 4045, 4190, 5060, 5061,
    6000, 6566, 6665, 6666, 6667, 6668, 6669, 6679, 6697, 10080,
];

fn invalid(what: &str) -> FetchFailure {
    coded("UND_ERR_INVALID_ARG", format!("invalid {what}"))
}

/// The request, still without its body, and the server that it is for.
pub fn parse(asked: &FetchRequest) -> Result<(Request, Peer), FetchFailure> {
    let method = Method::from_bytes(asked.method.as_bytes()).ok().filter(|method| method != Method::CONNECT);
    let method = method.ok_or_else(|| invalid("request method"))?;
    let url = Url::parse(&asked.url).ok().filter(is_plain_http).ok_or_else(|| invalid("URL"))?;
    let (host, port) = url.host_str().zip(url.port_or_known_default()).ok_or_else(|| invalid("URL"))?;
    let server = Peer { host: host.to_owned(), port, is_proxy: false };

    let mut request = Request::new(method, url);
    *request.headers_mut() = parse_headers(&asked.headers)?;
    if let Some(length) = asked.content_length {
        request.headers_mut().insert(header::CONTENT_LENGTH, if asked.has_body { length } else { 0 }.into());
    }
    Ok((request, server))
}

pub fn check_port(port: u16) -> Result<(), FetchFailure> {
    if BAD_PORTS.contains(&port) {
        return Err(FetchFailure { message: "bad port".into(), ..FetchFailure::default() });
    }
    Ok(())
}

fn is_plain_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none()
}

fn parse_headers(pairs: &[(String, String)]) -> Result<HeaderMap, FetchFailure> {
    if pairs.len() > MAX_HEADERS {
        return Err(invalid(&format!("headers: a request may have {MAX_HEADERS} at most")));
    }
    let mut headers = HeaderMap::with_capacity(pairs.len());
    for (name, value) in pairs {
        let name = HeaderName::from_bytes(name.as_bytes()).map_err(|_| invalid("header key"))?;
        let bytes: Option<Vec<u8>> = value.chars().map(|character| u8::try_from(character).ok()).collect();
        match (name.as_str(), bytes.and_then(|bytes| HeaderValue::from_bytes(&bytes).ok())) {
            // These follow from the URL that was checked, and from the body.
            ("host" | "content-length", _) => {}
            ("expect", _) => return Err(coded("UND_ERR_NOT_SUPPORTED", "expect header not supported")),
            ("transfer-encoding" | "keep-alive" | "upgrade", _) | (_, None) => {
                return Err(invalid(&format!("{name} header")));
            }
            (_, Some(value)) => {
                headers.try_append(name, value).map_err(|_| invalid("headers"))?;
            }
        }
    }
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_is_asked_the_request_goes_to_the_server_that_is_checked() {
        let urls = ["http://", "https://", "a", "b.test", "@", ":", "81", "/", "\\", "[::1]", "0x7f.1", "#", "é", "\n"];
        let words = ["GET", "CONNECT", "host", "Host", "upgrade", "content-length", "x", "", "é", "✓", "a\r\nb"];
        let mut random = fastrand::Rng::with_seed(7);
        let mut accepted = 0;
        for _ in 0..20_000 {
            let url = (0..random.usize(1..6)).map(|_| urls[random.usize(..urls.len())]).collect();
            let mut word = || words[random.usize(..words.len())].to_owned();
            let (method, headers) = (word(), vec![(word(), word())]);
            let asked = FetchRequest {
                method,
                url,
                headers,
                has_body: false,
                content_length: Some(5),
                checks_certificates: true,
            };
            let Ok((request, server)) = parse(&asked) else { continue };
            accepted += 1;
            assert_ne!(request.method(), Method::CONNECT);
            assert!(!request.headers().contains_key(header::HOST));
            assert_eq!(request.headers()[header::CONTENT_LENGTH], "0");
            if let Ok(uri) = request.url().as_str().parse::<hyper::Uri>() {
                assert_eq!(uri.host(), Some(server.host.as_str()), "{asked:?}");
            }
        }
        assert!(accepted > 50, "only {accepted} requests were valid");
    }
}
