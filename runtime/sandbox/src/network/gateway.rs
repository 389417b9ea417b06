//! Sends a request to a host that has a secret, with that in place of its placeholder, and scrubs the reply.
//!
//! It takes the host from the URL, looks that up itself, and always checks the server's certificate. It follows no
//! redirect. So nothing that a run says can send a secret anywhere else.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use async_compression::tokio::bufread::{GzipDecoder, ZlibDecoder};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use hyper::ext::ReasonPhrase;
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, StatusCode};
use reqwest::{Body, Request};
use run_code_policy::credentials::Client;
use run_code_policy::{Note, quote};
use run_code_protocol::fetch::FetchEvent;
use tokio_util::io::{ReaderStream, StreamReader};

use super::egress::{Caller, Egress};
use super::failure::{Peer, coded};
use super::http::{Response, refusal};
use super::route::Routes;
use super::tls::Trust;
use crate::credentials::{Binding, Credentials, Scrubber, carries, put_secret, set_secret};

type Chunks = Pin<Box<dyn Stream<Item = io::Result<Bytes>> + Send>>;

pub struct Gateway {
    pub credentials: Arc<Credentials>,
    egress: Arc<Egress>,
    routes: Routes,
    /// What the opened hosts have been found to stand for.
    pub addresses: Mutex<HashMap<String, Vec<IpAddr>>>,
}

/// Finds the login that an installer's request would have had: the one that it names, or else the nearest by path.
fn registry_of<'b>(bindings: &'b [Arc<Binding>], request: &Request) -> Option<&'b Arc<Binding>> {
    let registries = bindings.iter().filter_map(|binding| {
        Some((binding, binding.login.as_ref().filter(|login| login.client == Client::Installer)?))
    });
    let shared = |path: &str| {
        path.split('/').zip(request.url().path().split('/')).take_while(|(one, other)| one == other).count()
    };
    match request.headers().contains_key(header::AUTHORIZATION) {
        true => registries.map(|(binding, _)| binding).find(|binding| carries(request.headers(), &binding.placeholder)),
        false => registries.rev().max_by_key(|(_, login)| shared(&login.path)).map(|(binding, _)| binding),
    }
}

impl Gateway {
    pub fn new(credentials: Arc<Credentials>, egress: Arc<Egress>) -> Self {
        let of_user = credentials.clone();
        Self {
            credentials,
            egress,
            addresses: Mutex::default(),
            routes: Routes::trusting(move || of_user.trusted_roots()),
        }
    }

    pub async fn send(
        &self,
        mut request: Request,
        server: &Peer,
        client: Client,
        caller: Caller,
    ) -> Result<Response, FetchEvent> {
        if request.method() == Method::TRACE || request.method().as_str().eq_ignore_ascii_case("TRACK") {
            return Ok(refusal(StatusCode::METHOD_NOT_ALLOWED, "this method would send the credential back"));
        }
        let url = request.url().clone();
        let route = || self.routes.choose_outside(&self.egress, &url, server, Trust::Roots, caller);
        // The policy comes before any question about a login.
        let admitted = route().await?;
        let bindings = self.credentials.bindings_for(&server.host, server.port);
        let (mut scrubber, mut used) = (Scrubber::default(), Vec::new());
        let mut without_login = None;
        if let Some(registry) = registry_of(&bindings, &request).filter(|_| client == Client::Installer) {
            request.headers_mut().remove(header::AUTHORIZATION);
            let decision = registry.login.as_ref().and_then(|login| self.credentials.decision(&login.right));
            // Most packages are public, and the user is not asked for those. An audit is a POST, and needs no login.
            if decision.is_none()
                && let Some(copy) = request.try_clone().filter(|_| request.method().is_safe())
            {
                let reply = route().await?.send(copy).await?;
                without_login = Some(reply);
            }
            let is_public = without_login
                .as_ref()
                .is_some_and(|reply| reply.status().is_success() || reply.status() == StatusCode::NOT_MODIFIED);
            let is_audit = decision.is_none() && request.url().path().contains("/-/npm/v1/security/");
            if !is_public
                && !is_audit
                && let Some(secret) = self.credentials.secret_of(registry).await
            {
                set_secret(request.headers_mut(), &secret);
                used.push(registry);
                without_login = None;
            }
        }
        for binding in
            bindings.iter().filter(|binding| carries(request.headers(), &binding.placeholder)).collect::<Vec<_>>()
        {
            let Some(secret) = self.credentials.secret_of(binding).await else {
                return Ok(refusal(StatusCode::FORBIDDEN, &format!("this run cannot use {}", binding.name)));
            };
            let swapped = put_secret(request.headers_mut(), &binding.placeholder, &secret);
            swapped.iter().for_each(|(sent, written)| scrubber.add_header(sent, written));
            scrubber.add_secret(&secret, &binding.placeholder);
            used.push(binding);
        }
        // A server may give back later what an earlier request has sent it.
        for binding in &bindings {
            self.credentials
                .known_secret_of(binding)
                .inspect(|secret| scrubber.add_secret(secret, &binding.placeholder));
        }
        if !scrubber.is_empty() {
            request.headers_mut().insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
            request.headers_mut().remove(header::SEC_WEBSOCKET_EXTENSIONS);
        }
        let misplaced = bindings.iter().find(|binding| used.is_empty() && mentions(&request, &binding.placeholder));
        let place = format!("{}:{}", server.host, server.port);
        let reply = match without_login {
            Some(reply) => reply,
            None => admitted.send(request).await?,
        };
        used.iter().for_each(|binding| self.credentials.receipt.used_credential(&binding.name, &place));
        if reply.status() == StatusCode::UNAUTHORIZED {
            used.iter().for_each(|binding| self.credentials.expire(binding));
        }
        if let Some(binding) = misplaced.filter(|_| reply.status().is_client_error()) {
            self.credentials.receipt.note(Note::run(format!(
                "{} got only the placeholder of {}. The secret goes in authentication headers alone, such as Authorization and X-API-Key.",
                quote::plain(&place), binding.name,
            )));
        }
        if scrubber.is_empty() { Ok(reply.into()) } else { scrubbed(reply.into(), scrubber) }
    }
}

fn mentions(request: &Request, placeholder: &str) -> bool {
    let values = request.headers().values().filter_map(|value| value.to_str().ok());
    values.chain([request.url().as_str()]).any(|text| text.contains(placeholder))
}

fn scrubbed(reply: Response, scrubber: Scrubber) -> Result<Response, FetchEvent> {
    let (mut head, body) = reply.into_parts();
    let clean = |bytes: &[u8]| {
        let mut bytes = bytes.to_vec();
        scrubber.scrub(&mut bytes);
        bytes
    };
    let field = |(name, value): (&HeaderName, &HeaderValue)| {
        Some((
            HeaderName::from_bytes(&clean(name.as_ref())).ok()?,
            HeaderValue::from_bytes(&clean(value.as_bytes())).ok()?,
        ))
    };
    head.headers = HeaderMap::from_iter(head.headers.iter().filter_map(field));
    if let Some(reason) = head
        .extensions
        .remove::<ReasonPhrase>()
        .and_then(|reason| ReasonPhrase::try_from(clean(reason.as_bytes())).ok())
    {
        head.extensions.insert(reason);
    }
    if head.status == StatusCode::SWITCHING_PROTOCOLS {
        head.extensions.insert(Arc::new(scrubber));
        return Ok(Response::from_parts(head, body));
    }
    if hyper::body::Body::is_end_stream(&body) {
        return Ok(Response::from_parts(head, body));
    }
    let chunks = reqwest::Response::from(Response::new(body)).bytes_stream().map_err(io::Error::other);
    let chunks = stream::try_unfold(Some((decoded(Box::pin(chunks), &mut head.headers)?, scrubber)), async |state| {
        let Some((mut chunks, mut scrubber)) = state else { return io::Result::Ok(None) };
        Ok(Some(match chunks.next().await {
            Some(chunk) => (scrubber.push(&chunk?), Some((chunks, scrubber))),
            None => (scrubber.finish(), None),
        }))
    });
    Ok(Response::from_parts(head, Body::wrap_stream(chunks)))
}

/// Some servers compress though they were asked not to, and a secret could not be seen in that.
fn decoded(chunks: Chunks, headers: &mut HeaderMap) -> Result<Chunks, FetchEvent> {
    let codings = headers
        .get_all(header::CONTENT_ENCODING)
        .iter()
        .map(|value| String::from_utf8_lossy(value.as_bytes()).to_ascii_lowercase());
    let chunks: Chunks = match Vec::from_iter(codings).join(", ").as_str() {
        "gzip" | "x-gzip" => {
            let mut decoder = GzipDecoder::new(StreamReader::new(chunks));
            decoder.multiple_members(true);
            Box::pin(ReaderStream::new(decoder))
        }
        "deflate" => Box::pin(ReaderStream::new(ZlibDecoder::new(StreamReader::new(chunks)))),
        other if ["br", "zstd", "gzip", "deflate"].iter().any(|coding| other.contains(coding)) => {
            let message =
                "the server compressed its reply though asked not to, so the credential could not be taken out of it";
            return Err(FetchEvent::Failed(coded("UND_ERR_NOT_SUPPORTED", message)));
        }
        // Servers also put `identity`, or a character set, in this header.
        _ => return Ok(chunks),
    };
    headers.remove(header::CONTENT_ENCODING);
    headers.remove(header::CONTENT_LENGTH);
    Ok(chunks)
}
