//! Downloads a model's weights from the Hugging Face hub, into the cache that its own clients use.

use std::io::{Read, Write as _};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context as _, Result, bail, ensure};
use ring::digest;
use tripod_atomic_file::AtomicFile;
use tripod_examples::console::{note, progress};
use tripod_examples::files;
use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

const FILE: &str = "model.safetensors";

fn variable(name: &str) -> Option<String> {
    let value = env::var(name).ok()?.trim().to_owned();
    (!value.is_empty()).then_some(value)
}

/// Whether this has the form `owner/name`.
pub fn is_model_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|it: char| it.is_ascii_alphanumeric())
            && (part.chars()).all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
    };
    (name.split_once('/')).is_some_and(|(owner, model)| is_part(owner) && is_part(model))
}

/// The path of a model's weights. Only one that is not yet in the cache needs the network.
pub fn weights(model: &str) -> Result<PathBuf> {
    let folder = cache()?.join(format!("models--{}", model.replace('/', "--")));
    if let Ok(commit) = fs::read_to_string(folder.join("refs/main")) {
        let path = folder.join("snapshots").join(commit.trim()).join(FILE);
        if path.is_file() {
            return Ok(path);
        }
    }
    let offline = variable("HF_HUB_OFFLINE")
        .unwrap_or_default()
        .to_lowercase();
    ensure!(
        !["1", "on", "true", "yes"].contains(&offline.as_str()),
        "{model} is not in the cache at {}, and HF_HUB_OFFLINE is set: unset it, or pass \
         --backbone the path of a .safetensors file",
        folder.display()
    );
    let endpoint = variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    let endpoint = endpoint.trim_end_matches('/');
    download(endpoint, model, &folder).with_context(|| {
        format!(
            "cannot download {model} from {endpoint} (--backbone also takes a .safetensors file)"
        )
    })
}

fn cache() -> Result<PathBuf> {
    let path = |name| variable(name).map(PathBuf::from);
    let user_cache = || path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let home = || path("HF_HOME").or_else(|| Some(user_cache()?.join("huggingface")));
    (path("HF_HUB_CACHE").or_else(|| Some(home()?.join("hub"))))
        .context("there is no home folder to keep downloads in: set HF_HOME")
}

fn download(endpoint: &str, model: &str, folder: &Path) -> Result<PathBuf> {
    let Answer {
        body,
        commit,
        sha256,
    } = request(format!("{endpoint}/{model}/resolve/main/{FILE}"))?;
    // A mirror may not name the commit.
    let commit = commit.unwrap_or("main".into());
    let snapshot = folder.join("snapshots").join(&commit);
    let unwritable = || format!("cannot write in {}", folder.display());
    for needed in [&snapshot, &folder.join("refs")] {
        fs::create_dir_all(needed).with_context(unwritable)?;
    }

    note(format!("downloading {model}"));
    let progress = progress("bytes", body.content_length().unwrap_or(0) as usize);
    let mut source = progress.wrap_read(body.into_reader());
    let path = snapshot.join(FILE);
    let mut file = AtomicFile::create(&path).with_context(unwritable)?;
    let mut hash = digest::Context::new(&digest::SHA256);
    let mut chunk = Vec::new();
    for index in 0.. {
        chunk.clear();
        let read = source.by_ref().take(1 << 18).read_to_end(&mut chunk);
        read.context("the transfer broke off, so try again")?;
        // The login page of a hotel's network comes with status 200 too.
        ensure!(
            index > 0 || chunk.get(8) == Some(&b'{'),
            "the answer is not a safetensors file"
        );
        if chunk.is_empty() {
            break;
        }
        hash.update(&chunk);
        file.write_all(&chunk).with_context(unwritable)?;
    }
    progress.finish_and_clear();

    let hash = String::from_iter(hash.finish().as_ref().iter().map(|it| format!("{it:02x}")));
    ensure!(
        sha256.is_none_or(|it| it.eq_ignore_ascii_case(&hash)),
        "the file does not have the SHA-256 that the server gave for it, so try again"
    );
    file.commit().with_context(unwritable)?;
    files::write(&folder.join("refs/main"), commit)?;
    Ok(path)
}

struct Answer {
    body: Body,
    commit: Option<String>,
    sha256: Option<String>,
}

/// Follows redirects itself, because the hub names the commit and the hash in its redirect to
/// storage.
fn request(mut url: String) -> Result<Answer> {
    let (agent, hub) = (agent(), origin(&url).to_owned());
    let (mut commit, mut sha256) = (None, None);
    for _ in 0..10 {
        let mut request = agent.get(&url);
        let is_hub = origin(&url) == hub;
        if let Some(token) = variable("HF_TOKEN").filter(|_| is_hub) {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let response = request.call()?;
        let status = response.status();
        if is_hub {
            let etag = status
                .is_success()
                .then(|| hex_header(&response, "etag", 64));
            commit = commit.or(hex_header(&response, "x-repo-commit", 40));
            sha256 = (sha256.or(hex_header(&response, "x-linked-etag", 64))).or(etag.flatten());
        }
        match (status.as_u16(), header(&response, "location")) {
            (200, _) => {
                let body = response.into_body();
                return Ok(Answer {
                    body,
                    commit,
                    sha256,
                });
            }
            (300..=399, Some(path)) if path.starts_with('/') => {
                url = format!("{}{path}", origin(&url))
            }
            (300..=399, Some(next)) => url = next.to_owned(),
            (401 | 403, _) => {
                bail!("{status}: check the name, or set HF_TOKEN for a private model")
            }
            (404, _) => bail!("{status}: there is no such model, or it has no {FILE}"),
            _ => bail!("the server answered {status}"),
        }
    }
    bail!("the server redirects without end")
}

fn agent() -> Agent {
    let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|it| it.parse::<u32>().ok());
    let timeout = Some(Duration::from_secs(seconds.unwrap_or(30).into()));
    #[allow(
        deprecated,
        reason = "it lacks post-quantum key exchange, but builds far faster than aws-lc"
    )]
    let cryptography = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(cryptography));
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_connect(timeout)
        .timeout_per_read(timeout);
    config.build().new_agent()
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

fn hex_header(response: &Response<Body>, name: &str, digits: usize) -> Option<String> {
    let value = header(response, name)?.trim_matches('"');
    let is_hex = value.len() == digits && value.bytes().all(|it| it.is_ascii_hexdigit());
    is_hex.then(|| value.to_owned())
}
