//! Requests to the hub: its redirects, its refusals, and trying again.

use std::io::ErrorKind;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context as _, Error, Result, anyhow};
use tripod_examples::console::note;
use ureq::http::{Method, Response, StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::environment::{self, Token};
use super::{is_commit, is_hex};

/// As in `huggingface_hub`: the seconds before each new attempt.
const BACK_OFF: [u64; 5] = [1, 2, 4, 8, 8];

/// The hub counts requests in windows of five minutes.
const MAX_WAIT_SECONDS: u64 = 300;

const MAX_REDIRECTS: usize = 10;

/// Why an attempt failed.
pub enum Failure {
    Permanent(Error),
    /// With the seconds that the server asks for, if it does.
    Transient(Error, Option<u64>),
    /// It got further than any attempt before it, so it does not count.
    Interrupted(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Permanent(error)
    }
}

pub fn retry<T>(mut attempt: impl FnMut() -> Result<T, Failure>) -> Result<T> {
    let mut waits = BACK_OFF.into_iter();
    loop {
        match attempt() {
            Ok(value) => return Ok(value),
            Err(Failure::Permanent(error)) => return Err(error),
            Err(Failure::Interrupted(error)) => {
                note(format!("{error:#}; resuming"));
                waits = BACK_OFF.into_iter();
            }
            Err(Failure::Transient(error, asked)) => {
                let Some(wait) = waits.next() else {
                    return Err(error.context(format!("{} attempts failed", BACK_OFF.len() + 1)));
                };
                let seconds = asked.unwrap_or(wait).min(MAX_WAIT_SECONDS);
                note(format!("{error:#}; trying again in {seconds} s"));
                thread::sleep(Duration::from_secs(seconds));
            }
        }
    }
}

pub struct Client {
    agent: Agent,
    token: Option<Token>,
}

/// The last response, and what the hub said on the way to it.
pub struct Answer {
    response: Response<Body>,
    pub commit: Option<String>,
    /// SHA-256 for a file in LFS, and Git's SHA-1 for another.
    pub hash: Option<String>,
    token_source: Option<String>,
}

impl Client {
    pub fn new() -> Self {
        #[allow(
            deprecated,
            reason = "it lacks post-quantum key exchange, but builds far faster than aws-lc"
        )]
        let cryptography = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(cryptography));
        let timeout = Some(environment::timeout());
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(timeout)
            .timeout_per_read(timeout);
        Self {
            agent: config.build().new_agent(),
            token: environment::token(),
        }
    }

    /// Asks for a whole file. Hugging Face's own client takes the commit and the hash from a HEAD
    /// request, so some mirrors name them only there.
    pub fn open(&self, url: &str) -> Result<Answer, Failure> {
        let mut answer = self.get(url, 0)?;
        if answer.status().is_success()
            && answer.commit.is_none()
            && let Ok(head) = self.follow(Method::HEAD, url, 0)
        {
            (answer.commit, answer.hash) = (head.commit, answer.hash.or(head.hash));
        }
        Ok(answer)
    }

    /// Asks for the bytes from `offset` on.
    pub fn get(&self, url: &str, offset: u64) -> Result<Answer, Failure> {
        self.follow(Method::GET, url, offset)
    }

    /// It follows redirects itself, because the hub names the commit and the hash in its redirect
    /// to storage.
    fn follow(&self, method: Method, url: &str, offset: u64) -> Result<Answer, Failure> {
        let (hub, mut url) = (origin(url), url.to_owned());
        let (mut commit, mut hash) = (None, None);
        for _ in 0..MAX_REDIRECTS {
            let is_hub = origin(&url) == hub;
            let response = self.send(
                &method,
                &url,
                offset,
                self.token.as_ref().filter(|_| is_hub),
            )?;
            let status = response.status();
            if is_hub {
                let tag = |name| {
                    let tag = header(&response, name)?.trim_start_matches("W/");
                    Some(tag.trim_matches('"').to_lowercase())
                };
                // A redirect's own ETag is not the file's.
                let etag = tag("x-linked-etag").or(tag("etag").filter(|_| status.is_success()));
                hash = hash.or(etag.filter(|it| is_hex(it, 40) || is_hex(it, 64)));
                commit = commit.or(tag("x-repo-commit").filter(|it| is_commit(it)));
            }
            match (status.as_u16(), header(&response, "location")) {
                (300..=399, Some(location)) => url = resolve(&url, location),
                (408 | 429 | 500 | 502..=504, _) => {
                    let error = anyhow!("the server answered {status}");
                    return Err(Failure::Transient(error, asked_wait(&response)));
                }
                _ => {
                    return Ok(Answer {
                        response,
                        commit,
                        hash,
                        token_source: self.token.as_ref().map(|it| it.source.clone()),
                    });
                }
            }
        }
        Err(anyhow!("the server redirects without end").into())
    }

    fn send(
        &self,
        method: &Method,
        url: &str,
        offset: u64,
        token: Option<&Token>,
    ) -> Result<Response<Body>, Failure> {
        let uri: Uri = url.parse().context("the address is not a URL")?;
        let proxy = environment::proxy(&uri)?;
        let route = (proxy.as_ref()).map(|it| format!("the proxy {}:{}", it.host(), it.port()));
        let request = match *method {
            Method::HEAD => self.agent.head(uri),
            _ => self.agent.get(uri),
        };
        let mut request = request.config().proxy(proxy).build();
        // Offsets and hashes are those of the plain file.
        request = request.header("Accept-Encoding", "identity");
        if let Some(token) = token {
            request = request.header("Authorization", format!("Bearer {}", token.secret));
        }
        if offset > 0 {
            request = request.header("Range", format!("bytes={offset}-"));
        }
        request.call().map_err(|error| {
            use ureq::Error::{ConnectionFailed, HostNotFound, Io, Timeout};
            // A certificate that is refused comes as invalid data.
            let is_transient = matches!(&error, Io(it) if it.kind() != ErrorKind::InvalidData)
                || matches!(error, ConnectionFailed | HostNotFound | Timeout(_));
            let error = match route {
                Some(route) => anyhow!("{error}, through {route}"),
                None => error.into(),
            };
            match is_transient {
                true => Failure::Transient(error, None),
                false => Failure::Permanent(error),
            }
        })
    }
}

impl Answer {
    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.response, name)
    }

    pub fn into_body(self) -> Body {
        self.response.into_body()
    }

    /// What a status other than success means for the user.
    pub fn refusal(&self) -> Error {
        let status = self.status();
        let token = match &self.token_source {
            Some(source) => format!("check that the token from {source} is valid and gives access"),
            None => "log in with `hf auth login`, or set HF_TOKEN".to_owned(),
        };
        match (status.as_u16(), self.header("x-error-code")) {
            (_, Some("RevisionNotFound")) => anyhow!("there is no such branch, tag or commit"),
            (_, Some("GatedRepo")) => {
                anyhow!("the model is gated: accept its terms on its page, and {token}")
            }
            (401 | 403, _) | (_, Some("RepoNotFound")) => {
                anyhow!("{status}: check the name; for a private model, {token}")
            }
            (404, _) => anyhow!("{status}: there is no such model, revision or file"),
            _ => anyhow!("the server answered {status}"),
        }
    }
}

/// From `Retry-After: 55`, or the hub's `RateLimit: "resolvers";r=0;t=55`.
fn asked_wait(response: &Response<Body>) -> Option<u64> {
    let reset = header(response, "ratelimit").and_then(|it| it.split_once(";r=0;t="));
    let seconds = reset.map(|it| it.1).or(header(response, "retry-after"));
    seconds?.trim().parse().ok()
}

/// Where a redirect from `url` leads.
fn resolve(url: &str, location: &str) -> String {
    let [url_path, location_path] = [url, location].map(|it| it.split('?').next().unwrap_or(it));
    let base = if location_path.contains("://") {
        ""
    } else if location.starts_with("//") {
        url.split("//").next().unwrap_or_default()
    } else if location.starts_with('/') {
        origin(url)
    } else {
        url_path.trim_end_matches(|it| it != '/')
    };
    format!("{base}{location}")
}

/// The scheme, host and port.
fn origin(url: &str) -> &str {
    url.match_indices('/')
        .nth(2)
        .map_or(url, |(end, _)| &url[..end])
}

fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}
